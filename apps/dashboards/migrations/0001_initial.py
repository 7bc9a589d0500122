import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('entries', '0001_initial'),
        ('workspaces', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Dashboard',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=128)),
                ('display_name', models.CharField(max_length=200)),
                ('description', models.TextField(blank=True)),
                ('is_default', models.BooleanField(default=False)),
                ('is_announced', models.BooleanField(default=False)),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='dashboards', to='workspaces.workspace')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('workspace', 'name'), name='unique_dashboard_name'), models.UniqueConstraint(condition=models.Q(('is_default', True)), fields=('workspace',), name='one_default_dashboard')],
            },
        ),
        migrations.CreateModel(
            name='Placement',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('primary', 'Primary'), ('featured', 'Featured'), ('standard', 'Standard')], max_length=16)),
                ('order', models.IntegerField()),
                ('dashboard', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='placements', to='dashboards.dashboard')),
                ('entry', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='placements', to='entries.entry')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('dashboard', 'entry'), name='entry_placed_once'), models.UniqueConstraint(condition=models.Q(('role', 'primary')), fields=('dashboard',), name='one_primary_entry')],
            },
        ),
    ]
