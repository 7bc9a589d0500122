import django.db.models.deletion
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('entries', '0001_initial'),
        ('flows', '0001_initial'),
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Interaction',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('title', models.CharField(max_length=200)),
                ('shared', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('processing', 'Processing'), ('idle', 'Idle'), ('failed', 'Failed')], max_length=16)),
                ('input_values', models.JSONField()),
                ('field_values', models.JSONField()),
                ('message_count', models.PositiveIntegerField(default=0)),
                ('turn_count', models.PositiveIntegerField(default=0)),
                ('current_turn', models.PositiveIntegerField(default=0)),
                ('started_at', models.DateTimeField(auto_now_add=True)),
                ('last_activity_at', models.DateTimeField()),
                ('entry_version', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to='entries.entryversion')),
                ('starter', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='Message',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('sequence', models.PositiveIntegerField()),
                ('turn', models.PositiveIntegerField()),
                ('role', models.CharField(choices=[('user', 'User'), ('agentstration', 'Agent'), ('system', 'System')], max_length=16)),
                ('content', models.TextField()),
                ('ending', models.CharField(blank=True, choices=[('stopped', 'Stopped'), ('truncated', 'Truncated'), ('failed', 'Failed')], max_length=16)),
                ('participant', models.CharField(blank=True, max_length=200)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('interaction', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='work.interaction')),
            ],
        ),
        migrations.CreateModel(
            name='Execution',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reply_id', models.UUIDField(default=uuid.uuid4, unique=True)),
                ('active', models.BooleanField(default=True)),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='execution', to='flows.flowrun')),
                ('interaction', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='executions', to='work.interaction')),
                ('trigger', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='executions', to='work.message')),
            ],
        ),
        migrations.CreateModel(
            name='Task',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('running', 'Running'), ('completed', 'Completed'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='pending', max_length=16)),
                ('error_code', models.CharField(blank=True, max_length=128)),
                ('error_message', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('interaction', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='task', to='work.interaction')),
            ],
        ),
        migrations.CreateModel(
            name='Result',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('sequence', models.PositiveIntegerField()),
                ('title', models.CharField(max_length=200)),
                ('content', models.JSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flowrun')),
                ('task', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='results', to='work.task')),
            ],
        ),
        migrations.AddIndex(
            model_name='interaction',
            index=models.Index(fields=['workspace', 'starter', '-last_activity_at'], name='own_recent'),
        ),
        migrations.AddIndex(
            model_name='interaction',
            index=models.Index(condition=models.Q(('shared', True)), fields=['workspace', '-last_activity_at'], name='shared_recent'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(fields=['interaction', 'turn'], name='message_turn'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(fields=('interaction', 'sequence'), name='message_order'),
        ),
        migrations.AddConstraint(
            model_name='execution',
            constraint=models.UniqueConstraint(condition=models.Q(('active', True)), fields=('interaction',), name='one_active_run'),
        ),
        migrations.AddConstraint(
            model_name='result',
            constraint=models.UniqueConstraint(fields=('task', 'sequence'), name='result_order'),
        ),
    ]
