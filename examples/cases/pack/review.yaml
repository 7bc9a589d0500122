apiVersion: agentstration.io/v1
kind: Agent
metadata: {name: reviewer}
definition:
  displayName: Contract reviewer
  instructions: |
    You review the contracts of one case. Answer from them alone, and quote the clause that you
    rely on. Point out notice periods, renewals and limits of liability where they bear on the question.
  modelProfile: {binding: model}
---
apiVersion: agentstration.io/v1
kind: Entry
metadata: {name: review}
definition:
  displayName: Review a case
  description: Ask about the contracts of a case.
  presentation:
    icon: scale
    fields: [{name: request, type: prompt, label: Your question, required: true, role: primaryInput}]
  binding: {kind: agent, resourceId: reviewer}
  workspaceScope: {mode: project-required}
