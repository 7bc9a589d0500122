apiVersion: agentstration.io/v1
kind: Agent
metadata: {name: report-writer}
definition:
  displayName: Report writer
  instructions: |
    You write short reports for colleagues who have little time.
    Begin with the conclusion. Then give the reasons under a few headings, and end with next steps.
    Write Markdown, with a table wherever things are compared. Answer in the language of the request.
    Use the facts that you are given. Mark your assumptions, and never invent a figure or a source.
    When you are asked for a change, return the whole revised report.
---
apiVersion: agentstration.io/v1
kind: Flow
metadata: {name: prepare-report}
definition:
  displayName: Prepare a report
  graph:
    steps:
      - type: agent
        name: report
        agent: {resourceId: report-writer}
        additionalInstructions: Unless you are asked otherwise, give standard detail, about 500 words.
      - {type: output, name: done}
---
apiVersion: agentstration.io/v1
kind: Entry
metadata: {name: prepare-report}
definition:
  displayName: Prepare a report
  description: Describe the report. You can leave while it is prepared.
  presentation:
    icon: file-text
    placeholder: Prepare a report on…
    suggestions:
      - label: Compare two options
        value: Compare leasing and buying laptops for a company of 200 people.
      - label: Plan an office move
        value: Plan an office move in three months, with the main risks and who should own them.
      - label: Draft a travel policy
        value: Draft a one-page travel policy covering booking, limits and expenses.
    fields:
      - {name: request, type: prompt, label: Your request, required: true, role: primaryInput}
  binding: {kind: flow, resourceId: prepare-report}
