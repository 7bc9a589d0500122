from django.db import migrations, models

_REFUSAL = "'The audit log is append-only.'"
_TRIGGERS = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_{change} BEFORE {change} ON audit_auditrecord "
        f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        for change in ("update", "delete")
    ],
    "postgresql": [
        "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$",
        "CREATE TRIGGER audit_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_auditrecord "
        "EXECUTE FUNCTION audit_refuse()",
    ],
}


def make_append_only(apps, editor):
    for statement in _TRIGGERS[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='AuditRecord',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('actor', models.CharField(blank=True, max_length=150)),
                ('door', models.CharField(choices=[('console', 'Console'), ('workplace', 'Workplace'), ('api', 'API'), ('command', 'Command'), ('install', 'First start')], max_length=16)),
                ('action', models.CharField(db_index=True, max_length=64)),
                ('subject', models.TextField()),
                ('detail', models.TextField(blank=True)),
            ],
            options={
                'verbose_name_plural': 'audit log',
                'default_permissions': ['view'],
            },
        ),
        migrations.RunPython(make_append_only),
    ]
