#!lua flags=allow-oom
-- As change.lua, for a batch that only removes: that must work when Redis's memory is full.
-- uses: live tasks index history incidents events change

return apply_changes(cjson.decode(ARGV[2]), false, ARGV[4] == '1')
