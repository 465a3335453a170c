"""The Lua that the Redis store runs. Users' text only ever arrives as arguments.

A script runs alone and reaches the append-only file as one transaction. Out of memory, Redis
refuses a script at its first write or not at all, and lets through one that starts by removing.
MULTI would refuse deletions too, which are the way out of a full store.

A collection is five keys: its record, a hash of its graphs, its log (a sorted set of graph keys
by change number), the set of the keys whose log entry is a deletion, and a hash of earlier stamps.
"""

# Lua's stack takes 8000 values, so long commands go in slices.
_IN_SLICES = """
local function in_slices(command, key, values, first, last)
    local total = 0
    for at = first, last, 2000 do
        total = total + redis.call(command, key, unpack(values, at, math.min(at + 1999, last)))
    end
    return total
end
"""

# `Collection.version`, and saving a record as the next version.
_VERSIONS = """
local function stamp_of(record)
    local stamp = record.stamp or ''
    return stamp ~= '' and stamp or string.format('%sr%d', record.uid, record.revision)
end
local function save(record, changes, new_stamp, remembered)
    local writes = record.writes or 0
    redis.call('HSET', KEYS[5], string.format('%d', writes % remembered), stamp_of(record))
    record.writes, record.stamp, record.revision = writes + 1, new_stamp, record.revision + changes
    local text = cjson.encode(record)
    redis.call('SET', KEYS[1], text)
    return text
end
"""

# ARGV: the number of guards, each guard's expected reply, then guards and writes, each as its
# length and its words. Returns the number of the first guard that fails, or 0 once all is written.
COMMIT = """
local guards = tonumber(ARGV[1])
local at, command = guards + 2, 1
while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    local reply = redis.call(unpack(ARGV, at + 1, last))
    if command <= guards and tostring(reply or '') ~= ARGV[command + 1] then
        return command
    end
    at, command = last + 1, command + 1
end
return 0
"""

# `Collection.after_upsert`, done here because a large batch that was guarded and retried would
# lose every race against small ones. KEYS: the collection's, then the names. ARGV: the record for
# a new collection, the widths, whether to replace, the new stamp, how many stamps to keep, then
# keys and graphs in turn. Returns 'written' and the fields of `Upserted`, 'widths' and the record
# before, or 'taken' and a key.
UPSERT = (
    _IN_SLICES
    + _VERSIONS
    + """
local before = redis.call('GET', KEYS[1]) or ARGV[1]
local record = cjson.decode(before)
local keys, graphs, entries, replaced, unchanged = {}, {}, {}, 0, {}
for at = 6, #ARGV, 2 do
    local key, graph = ARGV[at], ARGV[at + 1]
    local stored = redis.call('HGET', KEYS[2], key)
    if stored == graph then
        unchanged[#unchanged + 1] = key
    elseif stored and ARGV[3] == '0' then
        return {'taken', key}
    else
        local change = #keys + 1
        replaced, keys[change] = replaced + (stored and 1 or 0), key
        graphs[2 * change - 1], graphs[2 * change] = key, graph
        entries[2 * change - 1] = string.format('%d', record.revision + change)
        entries[2 * change] = key
    end
end
if replaced + #unchanged == record.count then
    record.widths = {}
end
for kind, width in pairs(cjson.decode(ARGV[2])) do
    if width > 0 then
        if (record.widths[kind] or width) ~= width then
            return {'widths', before}
        end
        record.widths[kind] = width
    end
end
redis.call('ZADD', KEYS[6], 0, record.name)
record.count = record.count + in_slices('HSET', KEYS[2], graphs, 1, #graphs)
in_slices('ZADD', KEYS[3], entries, 1, #entries)
if record.deletions > 0 then
    record.deletions = record.deletions - in_slices('SREM', KEYS[4], keys, 1, #keys)
end
return {'written', save(record, #keys, ARGV[4], tonumber(ARGV[5])), replaced, unchanged}
"""
)

# `Collection.after_edit`. KEYS: the collection's. ARGV: the revision, writes and stamp that the
# edit was planned at, the new stamp, how many stamps to keep, the spare deletions, the number of
# keys to delete, those keys, then keys and graphs in turn. Returns the new record, or nil if that
# state is not in the collection's history or one of the keys has changed since.
EDIT = (
    _IN_SLICES
    + _VERSIONS
    + """
local before = redis.call('GET', KEYS[1])
if not before then
    return false
end
local record, remembered = cjson.decode(before), tonumber(ARGV[5])
local deleted, keys = tonumber(ARGV[7]), {}
for at = 1, deleted do
    keys[at] = ARGV[7 + at]
end
for at = 8 + deleted, #ARGV, 2 do
    keys[#keys + 1] = ARGV[at]
end
if stamp_of(record) ~= ARGV[3] then
    local place = string.format('%d', tonumber(ARGV[2]) % remembered)
    if redis.call('HGET', KEYS[5], place) ~= ARGV[3] then
        return false
    end
    for _, key in ipairs(keys) do
        local change = redis.call('ZSCORE', KEYS[3], key)
        if not change or tonumber(change) > tonumber(ARGV[1]) then
            return false
        end
    end
end
record.count = record.count - in_slices('HDEL', KEYS[2], keys, 1, deleted)
in_slices('HSET', KEYS[2], ARGV, 8 + deleted, #ARGV)
local first_logged, entries = 1, {}
if deleted == 0 or record.deletions + deleted <= record.count + tonumber(ARGV[6]) then
    record.deletions = record.deletions + in_slices('SADD', KEYS[4], keys, 1, deleted)
else
    local forgotten = redis.call('SMEMBERS', KEYS[4])
    in_slices('ZREM', KEYS[3], forgotten, 1, #forgotten)
    in_slices('ZREM', KEYS[3], keys, 1, deleted)
    redis.call('UNLINK', KEYS[4])
    record.deletions, record.horizon, first_logged = 0, record.revision + #keys, deleted + 1
end
for at = first_logged, #keys do
    entries[#entries + 1] = string.format('%d', record.revision + at)
    entries[#entries + 1] = keys[at]
end
in_slices('ZADD', KEYS[3], entries, 1, #entries)
return save(record, #keys, ARGV[4], remembered)
"""
)

# KEYS: the collection's. ARGV: after, limit, the bytes to stop at, the place of a stamp. Returns
# the record, keys and numbers in turn, the graphs of as many of these as were read, and that stamp.
CHANGES = """
local record = redis.call('GET', KEYS[1])
if not record then
    return false
end
local log = redis.call(
    'ZRANGEBYSCORE', KEYS[3], '(' .. ARGV[1], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[2])
local graphs, room = {}, tonumber(ARGV[3])
for entry = 1, #log / 2 do
    graphs[entry] = redis.call('HGET', KEYS[2], log[2 * entry - 1])
    room = room - #(graphs[entry] or '')
    if room <= 0 then
        break
    end
end
return {record, log, graphs, redis.call('HGET', KEYS[5], ARGV[4])}
"""

# KEYS: the names. ARGV: after, limit, the prefix of the records' keys, and for hashes the field.
PAGE = """
local records = redis.call('ZRANGEBYLEX', KEYS[1], '(' .. ARGV[1], '+', 'LIMIT', 0, ARGV[2])
for at, name in ipairs(records) do
    records[at] = redis.call(ARGV[4] and 'HGET' or 'GET', ARGV[3] .. name, unpack(ARGV, 4))
end
return records
"""

# KEYS: a restore's owner and its plan. ARGV: the owner's token, whether to replace, and the staged
# and the live prefix. The plan maps each staged key, without the prefix, to what `Staging` says
# of it. Returns 1 when done, 0 if a name is taken, and -1 if another restore has taken over.
PUBLISH = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then
    return -1
end
local plan, steps = redis.call('HGETALL', KEYS[2]), {}
for at = 1, #plan, 2 do
    local step = cjson.decode(plan[at + 1])
    step.staged, step.live = ARGV[3] .. plan[at], ARGV[4] .. plan[at]
    local taken = redis.call('EXISTS', step.live) == 1
    if taken and not step.yields and ARGV[2] == '0' then
        return 0
    elseif not (taken and step.yields) then
        steps[#steps + 1] = step
    end
end
redis.call('DEL', KEYS[1])
for _, step in ipairs(steps) do
    redis.call('UNLINK', step.live)
    if redis.call('EXISTS', step.staged) == 1 then
        redis.call('RENAME', step.staged, step.live)
    end
    redis.call('ZADD', step.listing, 0, step.name)
end
return 1
"""
