-- The files of this directory, as script.go joins them, are one script: the twin
-- of internal/core/model and of pacefile's visit.go. wire.go describes its argument
-- and its reply.
--
-- Times are nanoseconds on a key's own clock, which starts at zero so that a
-- double holds them exactly. Lua builds every function anew on each run, so what
-- few runs need is wrapped in a loader, and built on demand.

if not rawget(_G, 'struct') then return redis.error_reply('UNSUPPORTED its Lua has no struct library') end
local floor, ceil, min, max, NEVER = math.floor, math.ceil, math.min, math.max, math.huge
local encode, decode = struct.pack, struct.unpack

local CALLER, LIMIT, VISIT, STEP = '<dddddBH', '<ddHc0Hc0', '<I4HHdddddd', '<BddddHc0'
local RULE, ANSWER, RECEIPT = '<BBdddd', '<BBdddHc0', '<ddddd'
local WARM_UP, BUCKET, WINDOW, CALENDAR, GROWING_WARM_UP = 2, 3, 4, 5, 6 -- and 1 is Smooth
local TAKE, PASS, BEHIND, OVERRUN, REFUND, PAUSE, RESET, STATUS, USAGE, TRIES = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
local GRANTED, WAITS, LATE, NO_PLACE, QUEUE_FULL = 1, 2, 3, 4, 5
local PLAIN, SUMMED_UP, FOREIGN, REPEATED = 0, 1, 2, 3 -- the first byte of a visit's reply

local FORMAT = 'pace\2' -- begins every stored key; store.lua has the rest
local SHARED = 0 -- the owner of what several callers use
local LATENESS = 10e6
local LONGEST_TTL = 1e13 -- ms; more than a time.Duration holds

local serverTime = redis.pcall('TIME')
if serverTime.err then return redis.error_reply('UNSUPPORTED it does not let a script call TIME: ' .. serverTime.err) end
local clock = serverTime[1] * 1e9 + serverTime[2] * 1e3

local input = ARGV[1]
local callerId, sequence, lastEra, maxWaiters, maxInFlight, resent, limitCount, firstVisit = decode(CALLER, input)
local limits, replies = {}, {}
for i = 1, limitCount do
  local owner, age, text, zones
  owner, age, text, zones, firstVisit = decode(LIMIT, input, firstVisit)
  limits[i] = {owner = owner, age = age, text = text, zones = zones}
end

-- put passes the life as text: a long one would get an exponent, and be rejected.
local call, lastLife, ttl = redis.call, nil, nil
local function put(name, text, life)
  if life ~= lastLife then lastLife, ttl = life, string.format('%d', min(ceil(life / 1e6), LONGEST_TTL)) end
  call('SET', name, text, 'PX', ttl)
end

-- A key keeps a mark of the last batch by which each process has lately changed it,
-- so that a batch whose connection broke can be sent again. remark returns the marks
-- with this batch's last, or nothing if this batch may have run already.
local MARK, MARK_SIZE, MAX_MARKS, MARK_LIFE = '<ddd', 24, 256, 10e9
local function remark(marks, now)
  local from, mine = 1, encode(MARK, callerId, sequence, now)
  if marks == '' then return mine end
  local at = marks:find(mine:sub(1, 8), 1, true)
  if at and at % MARK_SIZE == 1 then
    if decode('<d', marks, at + 8) >= sequence then return end
    marks = marks:sub(1, at - 1) .. marks:sub(at + MARK_SIZE)
  elseif #marks >= MAX_MARKS * MARK_SIZE then
    if resent == 1 then return end -- its mark may have been pushed out
    from = 1 + MARK_SIZE
  end
  while from < #marks and now - decode('<d', marks, from + 16) > MARK_LIFE do from = from + MARK_SIZE end
  return marks:sub(from) .. mine
end

-- joinsNewest says whether a Window's grant at now shares its log's newest entry.
local function joinsNewest(newest, entries, period, now)
  local EXACT_ENTRIES, CELLS = 512, 256
  if newest >= now or entries < EXACT_ENTRIES then return newest >= now end
  local cell = max(floor(period / CELLS), 1)
  return floor(newest / cell) == floor(now / cell)
end
