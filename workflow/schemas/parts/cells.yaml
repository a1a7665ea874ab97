# Pieces that several sections use, as {$ref: name}.
transitions:
  type: array
  minItems: 2
  maxItems: 2
  items: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
theta: {type: array, minItems: 2, maxItems: 2, uniqueItems: true, items: {type: number}}
length: {type: integer, minimum: 10, maximum: 100000}
lengths: {type: array, minItems: 1, uniqueItems: true, items: {$ref: length}}
sample:
  type: object
  additionalProperties: false
  required: [family, theta, transitions, n]
  properties:
    family: {enum: [normal, poisson]}
    theta: {$ref: theta}
    transitions: {$ref: transitions}
    n: {$ref: length}
    individuals: {type: integer, minimum: 1, default: 1}
cell:
  type: object
  additionalProperties: false
  required: [hypothesis, samples]
  properties:
    hypothesis: {enum: [hom, reg, stationary]}
    spread: {type: number, minimum: 0, default: 0}
    samples: {type: array, minItems: 2, items: {$ref: sample}}
