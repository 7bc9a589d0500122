import apps.core.data
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('agents', '0001_initial'),
        ('tools', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Flow',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('tags', models.JSONField(default=dict)),
                ('annotations', models.JSONField(default=dict)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('is_system', models.BooleanField(default=False)),
                ('source', models.TextField(blank=True)),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('namespace', 'name'), name='unique_flow_name')],
            },
        ),
        migrations.CreateModel(
            name='FlowVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=128)),
                ('name', models.CharField(max_length=160)),
                ('definition', apps.core.data.OrderedJSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('number', models.CharField(max_length=64)),
                ('flow', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='versions', to='flows.flow')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('flow', 'number'), name='unique_flow_version')],
            },
        ),
        migrations.CreateModel(
            name='FlowRun',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('host', models.CharField(max_length=32)),
                ('is_held', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('running', 'Running'), ('waiting', 'Waiting'), ('paused', 'Paused'), ('completed', 'Completed'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='pending', max_length=16)),
                ('input', models.JSONField()),
                ('primary_field', models.CharField(blank=True, max_length=128)),
                ('carried_answers', models.JSONField(default=dict)),
                ('output', apps.core.data.OrderedJSONField(null=True)),
                ('error_code', models.CharField(blank=True, max_length=128)),
                ('error_message', models.TextField(blank=True)),
                ('error_cause', models.TextField(blank=True)),
                ('error_quote', models.TextField(blank=True)),
                ('to_redo', models.JSONField(default=list)),
                ('awaited_call', models.UUIDField(null=True)),
                ('lease', models.UUIDField(db_index=True, null=True)),
                ('due_at', models.DateTimeField(db_index=True, null=True)),
                ('lapsed_leases', models.PositiveSmallIntegerField(default=0)),
                ('created_at', models.DateTimeField(auto_now_add=True, db_index=True)),
                ('status_since', models.DateTimeField(default=django.utils.timezone.now)),
                ('finished_at', models.DateTimeField(null=True)),
                ('owner', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='children', to='flows.flowrun')),
                ('retried', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flowrun')),
                ('flow_version', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='flows.flowversion')),
            ],
            options={
                'verbose_name': 'run',
                'indexes': [models.Index(condition=models.Q(('lease__isnull', False)), fields=['owner'], name='leased_runs'), models.Index(condition=models.Q(('is_held', True)), fields=['owner', 'created_at'], name='held_runs')],
                'constraints': [models.CheckConstraint(condition=models.Q(models.Q(('due_at__isnull', False), ('finished_at', None), ('status__in', ['pending', 'running', 'waiting', 'paused'])), models.Q(('finished_at', None), ('lease', None), ('status', 'paused')), models.Q(models.Q(('status__in', ['pending', 'running', 'waiting', 'paused']), _negated=True), ('due_at', None), ('finished_at__isnull', False), ('lease', None)), _connector='OR'), name='no_run_is_forgotten')],
            },
        ),
        migrations.AddField(
            model_name='flow',
            name='live',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='flows.flowversion'),
        ),
        migrations.CreateModel(
            name='AgentPin',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=600)),
                ('agent_version', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='agents.agentversion')),
                ('flow_version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pins', to='flows.flowversion')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('flow_version', 'key'), name='unique_pin')],
            },
        ),
        migrations.CreateModel(
            name='Heartbeat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(max_length=16)),
                ('process', models.CharField(max_length=300)),
                ('seen_at', models.DateTimeField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('role', 'process'), name='one_heartbeat')],
            },
        ),
        migrations.CreateModel(
            name='RunStep',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField()),
                ('name', models.CharField(max_length=128)),
                ('kind', models.CharField(max_length=16)),
                ('label', models.CharField(blank=True, max_length=200)),
                ('speech', models.CharField(blank=True, choices=[('reply', 'Reply'), ('part', 'Part Of Reply'), ('turn', 'Turn')], max_length=8)),
                ('had_effect', models.BooleanField(default=False)),
                ('inherited', models.BooleanField(default=False)),
                ('event', models.CharField(default='completed', max_length=16)),
                ('input', models.TextField(blank=True)),
                ('output', apps.core.data.OrderedJSONField(null=True)),
                ('handoff', models.CharField(blank=True, max_length=128)),
                ('error_code', models.CharField(blank=True, max_length=128)),
                ('error_message', models.TextField(blank=True)),
                ('error_cause', models.TextField(blank=True)),
                ('error_quote', models.TextField(blank=True)),
                ('model', models.CharField(blank=True, max_length=256)),
                ('input_tokens', models.PositiveBigIntegerField(default=0)),
                ('output_tokens', models.PositiveBigIntegerField(default=0)),
                ('truncated', models.BooleanField(default=False)),
                ('started_at', models.DateTimeField()),
                ('finished_at', models.DateTimeField()),
                ('agent_version', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='agents.agentversion')),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='steps', to='flows.flowrun')),
            ],
            options={
                'verbose_name': 'step',
                'constraints': [models.UniqueConstraint(fields=('run', 'position'), name='one_step_per_position')],
            },
        ),
        migrations.CreateModel(
            name='ToolCall',
            fields=[
                ('id', models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ('position', models.PositiveIntegerField()),
                ('number', models.PositiveIntegerField()),
                ('tool', models.CharField(max_length=300)),
                ('arguments', apps.core.data.OrderedJSONField(null=True)),
                ('status', models.CharField(choices=[('planned', 'Not sent'), ('sent', 'Sent, with no answer'), ('completed', 'Done'), ('confirmed', "Done, by the requester's word"), ('failed', 'Failed'), ('declined', 'Declined'), ('refused', 'Not made')], default='planned', max_length=16)),
                ('asked_under', models.JSONField(null=True)),
                ('is_approved', models.BooleanField(default=False)),
                ('sends', models.PositiveIntegerField(default=0)),
                ('result', apps.core.data.OrderedJSONField(null=True)),
                ('error_code', models.CharField(blank=True, max_length=128)),
                ('error_message', models.TextField(blank=True)),
                ('error_cause', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('sent_at', models.DateTimeField(null=True)),
                ('origin', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='flows.flowrun')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('origin', 'position', 'number'), name='one_call')],
            },
        ),
        migrations.CreateModel(
            name='ToolPin',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=300)),
                ('content', apps.core.data.OrderedJSONField()),
                ('flow_version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tool_pins', to='flows.flowversion')),
                ('tool', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='pins', to='tools.tool')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('flow_version', 'key'), name='unique_tool_pin')],
            },
        ),
        migrations.CreateModel(
            name='ToolRound',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField()),
                ('number', models.PositiveIntegerField()),
                ('response', models.TextField()),
                ('input_tokens', models.PositiveBigIntegerField()),
                ('output_tokens', models.PositiveBigIntegerField()),
                ('origin', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flowrun')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rounds', to='flows.flowrun')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('origin', 'position', 'number'), name='one_round')],
            },
        ),
    ]
