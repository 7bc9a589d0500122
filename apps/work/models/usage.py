from django.db import models


class DailyUsage(models.Model):
    """Kept as work happens, so that charts cost the same at any size and outlive deletions."""

    day = models.DateField()
    entry = models.CharField(max_length=300)
    tasks = models.PositiveIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "entry"], name="usage_by_day")]

    def __str__(self) -> str:
        return f"{self.entry} on {self.day}"
