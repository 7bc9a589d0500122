apiVersion: agentstration.io/v1
kind: Agent
metadata: {name: drafter}
definition:
  displayName: Drafter
  instructions: |
    You draft the text that a colleague asks for, such as a mail, a notice or an explanation.
    Return the draft alone, in Markdown and in the language of the request.
    Put [brackets] where a name, a date or a figure is missing. Never invent one.
    When you are asked for a change, return the whole revised draft.
---
apiVersion: agentstration.io/v1
kind: Flow
metadata: {name: guided-request}
definition:
  displayName: Guided request
  graph:
    steps:
      - type: ask
        name: style
        kind: choice
        prompt: Which style should it have?
        fieldName: style
        options: [concise, detailed, technical]
      - type: agent
        name: draft
        label: Writing the draft
        agent: {resourceId: drafter}
        additionalInstructions: |
          The style is ${steps.style.output.value}. Concise is a few plain sentences. Detailed gives
          the background, the reasons and the next steps. Technical is exact, for specialists.
      - {type: output, name: done}
---
apiVersion: agentstration.io/v1
kind: Entry
metadata: {name: guided-request}
definition:
  displayName: Guided request
  description: Choose a style and get a draft.
  presentation:
    icon: compass
    placeholder: What should be written?
    suggestions:
      - label: Announce a change
        value: Tell all staff that expense claims move to the new portal next month.
      - label: Chase an invoice
        value: Write a polite reminder to a customer whose invoice is 30 days overdue.
    fields:
      - {name: request, type: prompt, label: Your request, required: true, role: primaryInput}
  binding: {kind: flow, resourceId: guided-request}
