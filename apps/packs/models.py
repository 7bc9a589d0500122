from django.db import models


class Pack(models.Model):
    """An installed Pack. Its resources are ordinary ones, in its namespace."""

    namespace = models.CharField(max_length=128, unique=True)
    version = models.CharField(max_length=64)
    display_name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    # The target that each binding was given.
    bindings = models.JSONField(default=dict)
    # The revision of each resource as it was installed, by `Kind/name`.
    contents = models.JSONField(default=dict)
    installed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.namespace
