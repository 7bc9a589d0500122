from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Pack',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128, unique=True)),
                ('version', models.CharField(max_length=64)),
                ('display_name', models.CharField(max_length=200)),
                ('description', models.TextField(blank=True)),
                ('bindings', models.JSONField(default=dict)),
                ('contents', models.JSONField(default=dict)),
                ('installed_at', models.DateTimeField(auto_now=True)),
            ],
        ),
    ]
