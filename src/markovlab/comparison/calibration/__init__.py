"""From a statistic to a p-value. Each method is a file, with one function that `choice` lists."""
