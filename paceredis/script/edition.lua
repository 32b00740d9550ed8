-- An edition is one limit on one key: its text, and its parts as a list.
--
-- A key mostly has one. While callers disagree on the limit, under Under or in a
-- rolling deploy, it has one for each: a call is judged by its own and charged to
-- all. Converting one state back and forth instead would refill it at every turn.
--
--   era    names the charges that it holds, so that no other's are refunded to it
--   owner  is the one Keyed that has used it, or SHARED
--   keep   is when it, and those used before it, will have forgotten their own callers
--   since  is when it began to count other editions' grants in full
local MAX_EDITIONS = 8

local function restedAt(parts)
  local rested = 0
  for i = 1, #parts do rested = max(rested, parts[i].rule.kind.rested(parts[i])) end
  return rested
end

-- sourceOf returns the latest edition that has usage to hand on, if there is one.
local function sourceOf(key)
  for _, edition in ipairs(key.editions) do
    if key.tickets ~= '' or restedAt(edition) > key.now then return edition end
  end
end

-- choose puts a limit's edition first among the key's, making it if need be.
local function choose(key, limit)
  local editions, text, owner, mine, left = key.editions, limit.text, limit.owner, nil, nil
  local latest = editions[1]
  if #editions == 1 and latest.limit == text and (latest.owner == SHARED or latest.owner == owner) then return end
  for i = #editions, 1, -1 do
    if editions[i].limit == text then
      mine = table.remove(editions, i)
    elseif editions[i].owner == owner and owner ~= SHARED then
      left = table.remove(editions, i) -- its only user has called SetLimit
    end
  end
  if not mine then
    lastEra = lastEra + 1
    mine = {limit = text, era = lastEra, owner = owner, keep = 0, since = latest and key.now or -NEVER}
    local rules, old = rulesOf(text), left or sourceOf(key)
    for i = 1, #rules do mine[i] = rules[i].kind.new(rules[i], key.now) end
    if old and inherit(mine, old, max(key.seen, key.now - limit.age)) then
      mine.since, mine.era = old.since, left and left.era or mine.era
    end
  elseif mine.owner ~= owner then
    mine.owner = SHARED
  end
  table.insert(editions, 1, mine)
  editions[MAX_EDITIONS + 1] = nil
  key.changed = key.changed or latest ~= nil
  if latest and mine ~= latest then key.overslept = 0 end
end

local function hasMeter(parts)
  for i = 1, #parts do
    if parts[i].rule.kind == Meter then return true end
  end
end

-- chargeAll charges an amount to the edition that granted it, and to the others as guests.
local function chargeAll(key, host, permits, calls, from, due, counted)
  local editions, now = key.editions, key.now
  for i = 1, #editions do
    local edition = editions[i]
    if edition == host then
      charge(edition, permits, calls, from, due, now, counted, false)
    else
      charge(edition, permits, calls, now, now, now, counted, true)
      if hasMeter(edition) and dueOf(edition, 0, 0, 1, now) > now then edition.since = now end -- it may not have counted all
    end
  end
  key.changed = true
end

-- hostOf returns the edition that made a grant, if it is still there.
local function hostOf(key, receipt)
  local granted, era = decode('<dd', receipt)
  for _, edition in ipairs(key.editions) do
    if edition.era == era then return edition, granted end
  end
end

local function refundAll(key, permits, calls, receipt)
  local host, granted = hostOf(key, receipt)
  if not host then return end
  for _, edition in ipairs(key.editions) do
    if edition == host or granted > edition.since then refund(edition, permits, calls, receipt, key.now, edition ~= host) end
  end
  key.changed = true
end
