description: The second paper's Tables 1 and 2 and Theorem 1, and the larvae's turns as a chain.
type: object
additionalProperties: false
required: [variances, study]
properties:
  delta: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 0.4375, default: 0.2}
  k: # the orders of QL; ML and PL are always included
    type: array
    minItems: 1
    uniqueItems: true
    items: {type: integer, minimum: 2, maximum: 1000000}
    default: [2, 3, 10, 100]
  variances:
    type: object
    additionalProperties: false
    required: [theta, n, replicates]
    properties:
      theta: &thetas
        type: array
        minItems: 1
        uniqueItems: true
        items: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
      n: {type: integer, minimum: 10, maximum: 10000000}
      replicates: &replicates {type: integer, minimum: 2, maximum: 1000000}
  study:
    type: object
    additionalProperties: false
    required: [theta, n, replicates]
    properties:
      theta: *thetas
      n: {$ref: lengths}
      replicates: *replicates
  turns:
    type: object
    additionalProperties: false
    default: {}
    properties:
      straight: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 180, default: 15}
      max_order: {type: integer, minimum: 1, maximum: 10, default: 3}
      draws: {type: integer, minimum: 19, maximum: 99999, default: 999}
