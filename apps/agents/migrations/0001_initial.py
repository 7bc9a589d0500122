import apps.core.data
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='ModelProfile',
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
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_modelprofile_name')],
            },
        ),
        migrations.CreateModel(
            name='Agent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('profile', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='agents', to='agents.modelprofile')),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_agent_name')],
            },
        ),
        migrations.CreateModel(
            name='ModelProvider',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('sealed_key', models.TextField(blank=True)),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_modelprovider_name')],
            },
        ),
        migrations.AddField(
            model_name='modelprofile',
            name='provider',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='profiles', to='agents.modelprovider'),
        ),
        migrations.CreateModel(
            name='AgentVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('number', models.PositiveIntegerField()),
                ('model_settings', models.JSONField(null=True)),
                ('agent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='versions', to='agents.agent')),
                ('provider', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agents.modelprovider')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('agent', 'number'), name='unique_agent_version')],
            },
        ),
    ]
