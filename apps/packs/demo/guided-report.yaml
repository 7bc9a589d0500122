apiVersion: agentstration.io/v1
kind: Flow
metadata: {name: guided-report}
definition:
  displayName: Guided report
  graph:
    steps:
      - type: ask
        name: level
        kind: choice
        prompt: How much detail should the report have?
        fieldName: detailLevel
        options: [summary, standard, detailed]
      - type: ask
        name: go
        kind: confirmation
        prompt: Shall I write the ${steps.level.output.value} report as a Word document?
      - type: agent
        name: report
        label: Writing the report
        agent: {resourceId: report-writer}
        additionalInstructions: |
          The level of detail is ${steps.level.output.value}. A summary is under 200 words, standard
          is about 500, and detailed is about 1,200. Begin with a title as a first-level heading.
      - type: artifact
        name: document
        label: Making the document
        fileName: Report.docx
        content: ${steps.report.output}
      - {type: output, name: done, outputMapping: "${steps.report.output}"}
---
apiVersion: agentstration.io/v1
kind: Entry
metadata: {name: guided-report}
definition:
  displayName: Guided report
  description: Answer two questions and get a Word document.
  presentation:
    icon: file-check
    placeholder: What should the report cover?
    allowAttachments: true
    fields:
      - {name: request, type: prompt, label: Your request, required: true, role: primaryInput}
  binding: {kind: flow, resourceId: guided-report}
