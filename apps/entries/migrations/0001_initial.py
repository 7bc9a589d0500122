import apps.core.data
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('flows', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('updated_at', models.DateTimeField(auto_now=True)),
            ],
            options={
                'verbose_name_plural': 'entries',
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_entry_name')],
            },
        ),
        migrations.CreateModel(
            name='EntryVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('number', models.PositiveIntegerField()),
                ('continuation', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='flows.flowversion')),
                ('entry', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='versions', to='entries.entry')),
                ('flow_version', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='entry_versions', to='flows.flowversion')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('entry', 'number'), name='unique_entry_version')],
            },
        ),
        migrations.AddField(
            model_name='entry',
            name='live',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='entries.entryversion'),
        ),
    ]
