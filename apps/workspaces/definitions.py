from apps.core.definitions import Definition


class WorkspaceDefinition(Definition):
    shares_by_default: bool = False
