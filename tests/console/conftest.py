import pytest
from django.contrib.auth.models import Permission

from apps.console.navigation import console_url


@pytest.fixture
def admin(company):
    return company.person(admin=True).django_client()


@pytest.fixture
def staff(company):
    """Makes a staff user with the permissions named."""

    def make(*codenames):
        person = company.person()
        person.user.is_staff = True
        person.user.save()
        person.user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        return person

    return make


@pytest.fixture
def opened(admin):
    """What a browser would send from an editing page that was left as it came."""

    def open_(of):
        page = admin.get(console_url(of, "add" if isinstance(of, type) else "")).context
        form = page["form"]
        forms = [form]
        for rows in getattr(form, "rows", ()):
            forms += [rows.formset.management_form, *rows.formset]
        values = {field.html_name: field.value() for one in forms for field in one}
        values["pins"] = page["pins"]
        return {
            name: value
            for name, value in values.items()
            if value is not None and value is not False
        }

    return open_
