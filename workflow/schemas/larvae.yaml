description: Tables 1 and 2 and Figures 4 and 5 of the first paper.
type: object
additionalProperties: false
properties:
  individuals:
    description: a list of larvae, or `all`
    type: [array, string]
    pattern: ^all$
    minItems: 2
    uniqueItems: true
    items: {type: string}
    default: all
  angles: {type: string}
  degrees: {type: boolean, default: false}
  calibration: {enum: [auto, chi2, bootstrap], default: auto}
  draws: {type: integer, minimum: 19, maximum: 99999, default: 999}
  replicates: {type: integer, minimum: 1, maximum: 100000, default: 5000}
