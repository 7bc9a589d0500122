apiVersion: agentstration.io/v1
kind: Agent
metadata: {name: quick-helper}
definition:
  displayName: Helper
  instructions: |
    Answer a colleague's question directly, in a few sentences and in their language.
    Use Markdown for lists and code. If you do not know, say so.
---
apiVersion: agentstration.io/v1
kind: Entry
metadata: {name: quick-answer}
definition:
  displayName: Quick answer
  description: A short reply, with no task to follow.
  presentation:
    icon: zap
    placeholder: Ask a question…
    fields:
      - {name: request, type: prompt, label: Your question, required: true, role: primaryInput}
  binding: {kind: agent, resourceId: quick-helper}
  behavior: {taskCreationMode: never}
