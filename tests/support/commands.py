import io

from django.core.management import call_command


def run_command(*arguments):
    """In the test's own process, against the shared install. Returns what it printed."""
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()
