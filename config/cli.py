"""The one entry point behind `manage.py` and the `workplace` command."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    try:
        # Django would hide a mistake in the environment behind "Unknown command".
        import config.settings  # noqa: F401
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    execute_from_command_line()
