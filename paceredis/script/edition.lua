-- An edition is one limit on one key: its text, and its parts as a list.
--
-- A key mostly has one. While processes disagree on the limit, as in a rolling
-- deploy, it has one for each: a call is judged by its own and charged to all.
-- Converting one state back and forth instead would refill it at every turn.
--
--   era    names the charges that it holds, so that no other's are refunded to it
--   owner  is the one Keyed that has used it, or SHARED
--   keep   is when it will have forgotten its own callers, and can be dropped
local MAX_EDITIONS = 8

local function dueOf(parts, n, from)
  for i = 1, #parts do
    local rule = parts[i].rule
    from = rule.kind.due(parts[i], rule.perCall and min(n, 1) or n, from)
  end
  return from
end

local function charge(parts, n, now, guest)
  for i = 1, #parts do
    local rule = parts[i].rule
    rule.kind.charge(parts[i], rule.perCall and min(n, 1) or n, now, guest)
  end
end

-- roomOf returns the room of the part that has the least, and its number.
local function roomOf(parts, now)
  local least, longest, tightest = NEVER, 0, 0
  for i = 1, #parts do
    local calls, refill = parts[i].rule.kind.room(parts[i], now)
    if calls < least or calls == least and refill > longest then least, longest, tightest = calls, refill, i end
  end
  return least, longest, tightest
end

local function readParts(parts, limit, text, at)
  local rules = rulesOf(limit)
  for i = 1, #rules do parts[i], at = rules[i].kind.read(rules[i], text, at) end
  return at
end

-- writeParts appends to text. The server hashes every string that Lua makes, so
-- a long log is copied only once.
local function writeParts(parts, text)
  for i = 1, #parts do
    local fields, log = parts[i].rule.kind.write(parts[i])
    text = text .. fields .. log
  end
  return text
end

-- inherit makes a new edition continue the parts of an old one from the time of
-- the change. It reports whether every part found one to continue.
local function inherit(edition, old, changed)
  local function adopt(part, from)
    local rule, was = part.rule, from.rule
    if rule.code == WINDOW then
      Window.room(from, changed) -- what has expired stays expired under a longer period
      return (Window.read(rule, writeParts({from}, ''), 1))
    end
    catchUp(from, changed)
    local balance = was.capacity - from.used
    if balance > 0 and rule.code ~= BUCKET then
      part.used = from.used / was.capacity * rule.capacity -- as full as before
    else
      part.used = max(rule.capacity - balance / was.permit * rule.permit, 0) -- as many permits
    end
    if from.warmth > 0 and rule.ramp then part.warmth = from.warmth / was.ramp.warm * rule.ramp.warm end
    part.at = changed
    return part
  end

  local function likeness(a, b)
    if a.code ~= b.code or a.perCall ~= b.perCall then return 0 end
    if a.period ~= b.period then return 1 end
    local sameRamp = a.ramp == b.ramp or a.ramp and b.ramp and a.ramp.length == b.ramp.length and a.ramp.warm == b.ramp.warm
    return sameRamp and a.permit == b.permit and a.nano == b.nano and a.capacity == b.capacity and 3 or 2
  end

  -- The closest matches go first, so that parts may be reordered, added or dropped.
  local paired, taken, count = {}, {}, 0
  for least = 3, 1, -1 do
    for i = 1, #edition do
      for j = 1, #old do
        if not paired[i] and not taken[j] and likeness(edition[i].rule, old[j].rule) >= least then
          edition[i], paired[i], taken[j], count = adopt(edition[i], old[j]), true, true, count + 1
        end
      end
    end
  end
  return count == #edition
end

-- choose puts the caller's edition first among the key's, making it if need be.
local function choose(key)
  local editions, mine, left = key.editions, nil, nil
  local latest = editions[1]
  if #editions == 1 and latest.limit == callerLimit and (latest.owner == SHARED or latest.owner == callerId) then return end
  for i = #editions, 1, -1 do
    if editions[i].limit == callerLimit then
      mine = table.remove(editions, i)
    elseif editions[i].owner == callerId then
      left = table.remove(editions, i) -- its only user has called SetLimit
    end
  end
  if not mine then
    lastEra = lastEra + 1
    mine = {limit = callerLimit, era = lastEra, owner = callerId, keep = 0}
    local rules = rulesOf(callerLimit)
    for i = 1, #rules do mine[i] = rules[i].kind.new(rules[i], key.now) end
    if latest and inherit(mine, left or latest, max(key.seen, key.now - limitAge)) and left then
      mine.era = left.era
    end
  elseif mine.owner ~= callerId then
    mine.owner = SHARED
  end
  if mine ~= latest then key.plan = false end
  table.insert(editions, 1, mine)
  editions[MAX_EDITIONS + 1] = nil
  key.changed = key.changed or latest ~= nil
end
