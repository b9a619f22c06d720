# An Open Job Description template: each task bakes its share of a folder of shots.
specificationVersion: jobtemplate-2023-09
name: physbake
description: Bakes the simulations of every .blend in a folder.
parameterDefinitions:
  - name: Shots
    type: PATH
    objectType: DIRECTORY
    dataFlow: IN
    description: The folder of .blend files. Folders inside it count.
  - name: Output
    type: PATH
    objectType: DIRECTORY
    dataFlow: INOUT
    description: Where the baked files and the reports go. What is up to date there is skipped.
  - name: Parts
    type: INT
    default: 10
    minValue: 1
    maxValue: 1000
    description: How many tasks share the files.
  - name: Timeout
    type: INT
    default: 36000
    minValue: 1
    maxValue: 1000000
    description: The most seconds that one file may take.
  - name: Program
    type: STRING
    default: physbake
    description: The physbake command on the farm's machines.
steps:
  - name: Bake
    parameterSpace:
      taskParameterDefinitions:
        - name: Part
          type: INT
          range: "1-{{Param.Parts}}"
    script:
      actions:
        onRun:
          command: "{{Param.Program}}"
          args:
            - bake
            - --output={{Param.Output}}
            - --part={{Task.Param.Part}}/{{Param.Parts}}
            - --report={{Param.Output}}/reports/part-{{Task.Param.Part}}.json
            - --timeout={{Param.Timeout}}
            - --resume
            - --
            - "{{Param.Shots}}"
          cancelation:
            mode: NOTIFY_THEN_TERMINATE
            notifyPeriodInSeconds: 10
