#!lua
-- Notes monitors whose records cannot be read, and leaves them alone for a minute.
-- ARGV: their ids
-- uses: tasks

for position = 2, #ARGV do set_aside_as_corrupt(ARGV[position]) end
