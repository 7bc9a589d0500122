import apps.core.data
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='ToolProvider',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('discovered_at', models.DateTimeField(null=True)),
                ('unusable', models.JSONField(default=dict)),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_toolprovider_name')],
            },
        ),
        migrations.CreateModel(
            name='Tool',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('offer', apps.core.data.OrderedJSONField()),
                ('is_offered', models.BooleanField(default=True)),
                ('provider', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tools', to='tools.toolprovider')),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_tool_name')],
            },
        ),
    ]
