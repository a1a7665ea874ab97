description: Chi-square beside the calibrated tests, and a power curve.
type: object
additionalProperties: false
required: [light, heavy, cells, power]
properties:
  light: &effort
    type: object
    additionalProperties: false
    required: [replicates]
    properties:
      replicates: {type: integer, minimum: 20, maximum: 1000000}
      chunk: {type: integer, minimum: 20, maximum: 10000, default: 1000}
      draws: {type: integer, minimum: 19, maximum: 9999}
  heavy: *effort
  cells:
    type: object
    minProperties: 1
    additionalProperties: {$ref: cell}
  power:
    type: object
    additionalProperties: false
    required: [samples, individuals]
    properties:
      hypothesis: {enum: [hom, reg], default: hom}
      spread: {type: number, minimum: 0, default: 0}
      samples: {type: array, minItems: 2, maxItems: 2, items: {$ref: sample}}
      individuals: {type: array, minItems: 1, uniqueItems: true, items: {type: integer, minimum: 2}}
