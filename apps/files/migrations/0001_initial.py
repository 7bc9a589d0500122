import django.db.models.deletion
import uuid
from django.conf import settings
from django.db import migrations, models

# The search index is each database's own, so no model describes it.
_INDEX = {
    "sqlite": [
        "CREATE VIRTUAL TABLE files_terms USING fts5(terms, keys, tokenize='ascii')",
        "CREATE TRIGGER files_terms_follow AFTER DELETE ON files_chunk "
        "BEGIN DELETE FROM files_terms WHERE rowid = old.id; END",
    ],
    "postgresql": [
        "CREATE TABLE files_terms (chunk_id bigint PRIMARY KEY "
        "REFERENCES files_chunk ON DELETE CASCADE, terms tsvector NOT NULL)",
        "CREATE INDEX files_terms_search ON files_terms USING gin (terms)",
    ],
}


def create_index(apps, editor):
    for statement in _INDEX[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='File',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=200)),
                ('media_type', models.CharField(max_length=100)),
                ('size', models.PositiveBigIntegerField()),
                ('sha256', models.CharField(blank=True, max_length=64)),
                ('catalog', models.CharField(blank=True, choices=[('attachments', 'Attachments'), ('entries', 'Entries'), ('projects', 'Projects')], max_length=16)),
                ('scope_id', models.CharField(blank=True, max_length=36)),
                ('path', models.CharField(blank=True, max_length=500)),
                ('found_at', models.BigIntegerField(null=True)),
                ('parse_status', models.CharField(blank=True, choices=[('pending', 'Waiting'), ('parsing', 'Reading'), ('parsed', 'Ready'), ('partial', 'Partly read'), ('unreadable', 'Not readable')], max_length=16)),
                ('parse_note', models.TextField(blank=True)),
                ('parse_due_at', models.DateTimeField(db_index=True, null=True)),
                ('parse_attempts', models.PositiveSmallIntegerField(default=0)),
                ('chunk_count', models.PositiveIntegerField(default=0)),
                ('characters', models.PositiveIntegerField(default=0)),
                ('discard_at', models.DateTimeField(db_index=True, null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('uploader', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='files', to='workspaces.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='Chunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField()),
                ('locator', models.CharField(blank=True, max_length=200)),
                ('text', models.TextField()),
                ('repeated', models.PositiveIntegerField(default=0)),
                ('file', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='files.file')),
            ],
        ),
        migrations.AddIndex(
            model_name='file',
            index=models.Index(fields=['scope_id', 'catalog', 'path'], name='files_in_scope'),
        ),
        migrations.AddConstraint(
            model_name='file',
            constraint=models.UniqueConstraint(condition=models.Q(('scope_id', ''), _negated=True), fields=('scope_id', 'catalog', 'path'), name='one_file_at_a_path'),
        ),
        migrations.AddConstraint(
            model_name='chunk',
            constraint=models.UniqueConstraint(fields=('file', 'position'), name='chunk_order'),
        ),
        migrations.RunPython(create_index),
    ]
