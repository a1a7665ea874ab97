description: The format of the config.
type: integer
minimum: 1
