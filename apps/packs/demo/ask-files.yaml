apiVersion: agentstration.io/v1
kind: Agent
metadata: {name: file-reader}
definition:
  displayName: File reader
  instructions: |
    Answer a colleague's question from their files alone, in the language of the question.
    Lead with the answer. Quote dates, amounts and names exactly as the files give them.
    If the question is about several files, look in each, and set the findings out in a table.
    If the files do not say, say that they do not.
---
apiVersion: agentstration.io/v1
kind: Entry
metadata: {name: ask-files}
definition:
  displayName: Ask your files
  description: Ask about a Project's files, and check each claim at its source.
  presentation:
    icon: folder-search
    placeholder: What do you want to know from the files?
    allowAttachments: true
    fields:
      - {name: request, type: prompt, label: Your question, required: true, role: primaryInput}
  binding: {kind: agent, resourceId: file-reader}
  workspaceScope: {mode: project-required}
