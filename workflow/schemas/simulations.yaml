description: The size of the chi-square test (Section 4 of the first paper).
type: object
additionalProperties: false
required: [replicates, transitions, emissions, hypotheses, n, unequal]
properties:
  replicates: {type: integer, minimum: 1, maximum: 1000000}
  chunk: {type: integer, minimum: 1, maximum: 10000, default: 2500}
  transitions: {type: array, minItems: 1, uniqueItems: true, items: {$ref: transitions}}
  emissions:
    type: array
    minItems: 1
    uniqueItems: true
    items:
      type: object
      additionalProperties: false
      required: [family, theta]
      properties:
        family: {enum: [normal, poisson]}
        theta: {$ref: theta}
  hypotheses: {type: array, minItems: 1, uniqueItems: true, items: {enum: [hom, reg]}}
  n: {$ref: lengths}
  unequal:
    type: object
    additionalProperties: false
    required: [replicates, n1, n2]
    properties:
      replicates: {type: integer, minimum: 1, maximum: 1000000}
      n1: {$ref: length}
      n2: {$ref: lengths}
  extra:
    type: object
    default: {}
    additionalProperties: {$ref: cell}
