description: Groups of animals, from their files to a report.
type: object
additionalProperties: false
required: [data, models]
properties:
  title: {type: string, default: "Do the groups differ?"}
  simulated: {type: boolean, default: false}
  data:
    type: object
    additionalProperties: false
    properties:
      files: &names {type: [array, string], items: {type: string}, default: []}
      sheet: &text {type: string}
      exclude: *names
      values: *names
      degrees: *names
      interval: {type: [number, string], exclusiveMinimum: 0}
      tolerance: {type: number}
      max_gap: {type: integer}
      id: *text
      time: *text
      separate: &flag {type: boolean}
      dayfirst: *flag
      decimal: {enum: [".", ","]}
      encoding: *text
      worksheet: *text
      format: *text
      x: *text
      y: *text
      lonlat: *flag
      fps: {type: number}
      point: *text
      confidence: {type: number}
      scale: {type: number}
      unit: *text
  groups:
    type: object
    default: {}
    additionalProperties: false
    properties:
      by: *text
      order: *names
      block: *text
      paired: *flag
  models:
    type: object
    minProperties: 1
    propertyNames:
      description: a name of lower-case letters, digits and underscores
      type: string
      pattern: ^[a-z][a-z0-9_]{0,39}$
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        states: {type: integer, minimum: 1}
        streams:
          type: object
          minProperties: 1
          propertyNames: *text
          additionalProperties:
            type: object
            additionalProperties: false
            required: [family]
            properties:
              family: *text
              shared: *names
              fixed: {type: object}
        transitions: *text
        order: {type: integer, minimum: 0}
        stream: *text
        cuts: {type: array, minItems: 1, uniqueItems: true, items: {type: number}}
        symbols: {type: array, items: {type: [string, integer]}}
        missing: {type: array, items: {type: [string, integer]}}
        forbidden: {type: array, items: {type: array}}
        hypotheses: &hypotheses
          type: [array, string]
          minItems: 1
          uniqueItems: true
          items: {type: [string, array], items: {type: string}}
  hypotheses: {<<: *hypotheses, default: [all]}
  tests:
    type: object
    default: {}
    additionalProperties: false
    properties:
      calibration: {enum: [auto, chi2, bootstrap, individuals], default: auto}
      draws: {type: integer, minimum: 19, maximum: 99999, default: 999}
      adjust: {enum: [holm, bh], default: holm}
      within_groups: {type: boolean, default: false}
