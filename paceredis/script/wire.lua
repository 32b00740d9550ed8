-- The files of this directory, as script.go joins them, are one script: the twin
-- of internal/core/model. wire.go describes its arguments and its reply.
--
-- Times are nanoseconds on a key's own clock, which starts at zero so that a
-- double holds them exactly. Lua builds every function anew on each run, so what
-- few runs need is wrapped in a loader, and built on demand.

local floor, ceil, min, max, NEVER = math.floor, math.ceil, math.min, math.max, math.huge
local encode, decode = struct.pack, struct.unpack

local CALLER, RULE, CALL, ANSWER = '<ddddHc0', '<BBdddd', '<Bdddd', '<BBdddddd'
local WARM_UP, BUCKET, WINDOW = 2, 3, 4 -- and 1 is Smooth
local ACQUIRE, STATUS, OVERRUN, REFUND, CANCEL, PAUSE, RESET = 1, 2, 3, 4, 5, 6, 7
local PASSED, LATE, CROWDED, PAUSED, FOREIGN = 1, 2, 3, 4, 5

local FORMAT = 'pace\1' -- begins every stored key; store.lua has the rest
local SHARED = 0 -- the owner of what several callers use
local LONGEST_TTL = 1e13 -- ms; more than a time.Duration holds

local serverTime = redis.call('TIME')
local clock = serverTime[1] * 1e9 + serverTime[2] * 1e3
local callerId, lastEra, limitAge, maxWaiters, callerLimit = decode(CALLER, ARGV[1])
local answers, replies = {}, {} -- to the calls on one key; and all of those joined, by key

-- ttlOf returns text: as a number, a long life would be passed with an exponent
-- and rejected.
local function ttlOf(life) return string.format('%d', min(ceil(life / 1e6), LONGEST_TTL)) end

local function put(name, text, life) redis.call('SET', name, text, 'PX', ttlOf(life)) end

-- joinsNewest says whether a Window's grant at now shares its log's newest entry.
local function joinsNewest(newest, entries, period, now)
  local EXACT_ENTRIES, CELLS = 512, 256
  if newest >= now or entries < EXACT_ENTRIES then return newest >= now end
  local cell = max(floor(period / CELLS), 1)
  return floor(newest / cell) == floor(now / cell)
end
