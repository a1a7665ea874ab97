description: Every random stream derives from this and the name of its piece of work.
type: integer
minimum: 0
default: 0
