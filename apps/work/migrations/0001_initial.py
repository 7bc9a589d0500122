import apps.core.data
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        ('entries', '0001_initial'),
        ('files', '0001_initial'),
        ('flows', '0001_initial'),
        ('projects', '0001_initial'),
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='MailOptOut',
            fields=[
                ('user', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='DailyUsage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('entry', models.CharField(max_length=300)),
                ('tasks', models.PositiveIntegerField(default=0)),
                ('tokens', models.PositiveBigIntegerField(default=0)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('day', 'entry'), name='usage_by_day')],
            },
        ),
        migrations.CreateModel(
            name='Interaction',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('title', models.CharField(max_length=200)),
                ('shared', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('processing', 'Processing'), ('waitingForUser', 'Waiting'), ('idle', 'Idle'), ('failed', 'Failed')], max_length=16)),
                ('input_values', models.JSONField()),
                ('field_values', models.JSONField()),
                ('waits_for_others', models.BooleanField(default=False)),
                ('had_approval', models.BooleanField(default=False)),
                ('message_count', models.PositiveIntegerField(default=0)),
                ('turn_count', models.PositiveIntegerField(default=0)),
                ('current_turn', models.PositiveIntegerField(default=0)),
                ('started_at', models.DateTimeField(auto_now_add=True)),
                ('last_activity_at', models.DateTimeField()),
                ('entry_version', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to='entries.entryversion')),
                ('files', models.ManyToManyField(related_name='interactions', to='files.file')),
                ('project', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to='projects.project')),
                ('starter', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='interactions', to='workspaces.workspace')),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('project__isnull', False)), fields=['project', '-last_activity_at'], name='project_recent'), models.Index(condition=models.Q(('shared', True)), fields=['workspace', 'project', 'starter', 'status', 'last_activity_at', 'shared'], name='shared_by_project'), models.Index(fields=['workspace', 'starter', 'project', 'status', 'waits_for_others', 'last_activity_at'], name='own_by_project'), models.Index(fields=['workspace', 'starter', '-last_activity_at'], name='own_recent'), models.Index(condition=models.Q(('status', 'waitingForUser')), fields=['workspace', 'starter'], name='own_waiting'), models.Index(condition=models.Q(('shared', True)), fields=['workspace', '-last_activity_at'], name='shared_recent')],
            },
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
                ('attachments', models.JSONField(default=list)),
                ('citations', models.JSONField(default=list)),
                ('unread', models.JSONField(default=list)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('interaction', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='work.interaction')),
            ],
            options={
                'indexes': [models.Index(fields=['interaction', 'turn'], name='message_turn')],
                'constraints': [models.UniqueConstraint(fields=('interaction', 'sequence'), name='message_order')],
            },
        ),
        migrations.CreateModel(
            name='Execution',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reply_id', models.UUIDField(default=uuid.uuid4, unique=True)),
                ('active', models.BooleanField(default=True)),
                ('last_spoken', models.PositiveIntegerField(null=True)),
                ('reads_project', models.BooleanField(default=False)),
                ('passages', models.JSONField(default=list)),
                ('unread', models.JSONField(default=list)),
                ('files_read', models.JSONField(default=dict)),
                ('approved_by', models.TextField(null=True)),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='execution', to='flows.flowrun')),
                ('interaction', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='executions', to='work.interaction')),
                ('trigger', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='executions', to='work.message')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('active', True)), fields=('interaction',), name='one_active_run')],
            },
        ),
        migrations.CreateModel(
            name='Notification',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('actionRequired', 'Action Required'), ('taskCompleted', 'Task Completed'), ('taskFailed', 'Task Failed'), ('information', 'Information')], max_length=16)),
                ('title', models.CharField(max_length=200)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('read_at', models.DateTimeField(null=True)),
                ('interaction', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notifications', to='work.interaction')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace')),
            ],
            options={
                'indexes': [models.Index(fields=['workspace', 'user', '-created_at'], name='notifications_recent'), models.Index(condition=models.Q(('read_at', None)), fields=['workspace', 'user'], name='notifications_unread')],
            },
        ),
        migrations.CreateModel(
            name='Mail',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('is_reminder', models.BooleanField(default=False)),
                ('due_at', models.DateTimeField(db_index=True)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('notification', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='work.notification')),
            ],
        ),
        migrations.CreateModel(
            name='PendingAction',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('input', 'Input'), ('confirmation', 'Confirmation'), ('choice', 'Choice'), ('file', 'File'), ('approval', 'Approval')], max_length=16)),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('completed', 'Completed'), ('cancelled', 'Cancelled'), ('expired', 'Expired')], default='pending', max_length=16)),
                ('version', models.PositiveIntegerField(default=1)),
                ('title', models.TextField()),
                ('description', models.TextField(blank=True)),
                ('field_name', models.CharField(max_length=128)),
                ('options', models.JSONField(default=list)),
                ('attachments', models.JSONField(default=list)),
                ('approvers', models.JSONField(null=True)),
                ('response', models.JSONField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('expires_at', models.DateTimeField()),
                ('resolved_at', models.DateTimeField(null=True)),
                ('call', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='questions', to='flows.toolcall')),
                ('execution', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='questions', to='work.execution')),
                ('interaction', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='questions', to='work.interaction')),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('approvers__isnull', False), ('status', 'pending')), fields=['expires_at'], name='open_approvals')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('status', 'pending')), fields=('interaction',), name='one_open_question')],
            },
        ),
        migrations.AddField(
            model_name='notification',
            name='question',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='work.pendingaction'),
        ),
        migrations.AddField(
            model_name='message',
            name='question',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='work.pendingaction'),
        ),
        migrations.AddField(
            model_name='interaction',
            name='open_question',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='work.pendingaction'),
        ),
        migrations.CreateModel(
            name='Assignee',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('username', models.CharField(max_length=150)),
                ('agreed', models.BooleanField(null=True)),
                ('comment', models.TextField(blank=True)),
                ('decided_at', models.DateTimeField(null=True)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('question', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='assignees', to='work.pendingaction')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('question', 'user'), name='one_say_each')],
            },
        ),
        migrations.CreateModel(
            name='ResumeToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('question', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to='work.pendingaction')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Task',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('status', models.CharField(choices=[('pending', 'Queued'), ('running', 'Running'), ('actionRequired', 'Needs you'), ('paused', 'Paused'), ('completed', 'Completed'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='pending', max_length=16)),
                ('error_code', models.CharField(blank=True, max_length=128)),
                ('error_message', models.TextField(blank=True)),
                ('activity_count', models.PositiveIntegerField(default=0)),
                ('result_count', models.PositiveIntegerField(default=0)),
                ('artifact_count', models.PositiveIntegerField(default=0)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('interaction', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='task', to='work.interaction')),
            ],
            options={
                'permissions': [('read_private', 'Can read private conversations in the Console')],
                'default_permissions': ['view', 'change'],
                'indexes': [models.Index(fields=['-created_at'], name='tasks_recent'), models.Index(fields=['status', '-created_at'], name='tasks_by_status')],
            },
        ),
        migrations.CreateModel(
            name='Result',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('sequence', models.PositiveIntegerField()),
                ('turn', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('title', models.CharField(max_length=200)),
                ('content', apps.core.data.OrderedJSONField(null=True)),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flowrun')),
                ('task', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='results', to='work.task')),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('task', 'sequence'), name='result_order')],
            },
        ),
        migrations.CreateModel(
            name='Artifact',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('sequence', models.PositiveIntegerField()),
                ('turn', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('file', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='artifact', to='files.file')),
                ('task', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='artifacts', to='work.task')),
            ],
            options={
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('task', 'sequence'), name='artifact_order')],
            },
        ),
        migrations.CreateModel(
            name='Activity',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('sequence', models.PositiveIntegerField()),
                ('turn', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('type', models.CharField(choices=[('taskStarted', 'Work began'), ('taskPaused', 'Paused'), ('taskResumed', 'Resumed'), ('taskCompleted', 'Completed'), ('taskFailed', 'Failed'), ('taskCancelled', 'Cancelled'), ('progressStarted', 'Preparing a response'), ('progressCompleted', 'Response prepared'), ('progressFailed', 'This did not work'), ('actionRequired', 'Waiting for an answer'), ('actionResolved', 'Question answered'), ('actionExpired', 'Question expired')], max_length=24)),
                ('title', models.CharField(max_length=200)),
                ('participant', models.CharField(blank=True, max_length=200)),
                ('position', models.PositiveIntegerField(null=True)),
                ('task', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='activities', to='work.task')),
            ],
            options={
                'abstract': False,
                'indexes': [models.Index(fields=['task', 'turn'], name='activity_turn')],
                'constraints': [models.UniqueConstraint(fields=('task', 'sequence'), name='activity_order')],
            },
        ),
    ]
