-- The line is the slots that waiters hold, in order of time. A slot is charged
-- only once its time has come, so one that is given up has taken nothing.
--
-- To place a newcomer it takes the plan: the first edition as it will be after
-- the last slot, at plan.tail. Slots never move, so a plan that has missed a
-- cancellation or a refund is merely too strict. A short line is replanned at
-- once, and a long one after a delay that keeps the server's work in proportion.
local Line
local function loadLine()
  local SLOT, SIZE = '<ddd', 24 -- its time, its permits, and the era that gave it
  local SHORT, DELAY_PER_SLOT = 64, 20e3

  -- tidy applies the joins and leaves of a whole batch in one copy of the line.
  local function tidy(key)
    local pieces, from = {}, 1
    if key.left then
      local places = {}
      for at in pairs(key.left) do places[#places + 1] = at end
      table.sort(places)
      for i, at in ipairs(places) do pieces[i], from = key.line:sub(from, at - 1), at + SIZE end
    elseif not key.joined then
      return
    end
    pieces[#pieces + 1] = from == 1 and key.line or key.line:sub(from)
    pieces[#pieces + 1] = table.concat(key.joined or {})
    key.line, key.left, key.joined = table.concat(pieces), false, false
  end

  local function plan(key)
    if key.plan then return key.plan end
    tidy(key)
    local mine, made = key.editions[1], {tail = key.now, stale = NEVER}
    readParts(made, mine.limit, writeParts(mine, ''), 1)
    for at = 1, #key.line, SIZE do
      local time, n, era = decode(SLOT, key.line, at)
      charge(made, n, time, era ~= mine.era)
      made.tail = time
    end
    key.plan = made
    return made
  end

  local function disturb(key)
    if key.waiters <= SHORT then
      key.plan = false
    elseif key.plan then
      key.plan.stale = min(key.plan.stale, key.now + key.waiters * DELAY_PER_SLOT)
    end
  end

  return {
    plan = plan, disturb = disturb, tidy = tidy,

    -- serve charges the slots whose time has come.
    serve = function(key)
      local at = 1
      while at <= #key.line do
        local time, n, era = decode(SLOT, key.line, at)
        if time > key.now then break end
        for _, edition in ipairs(key.editions) do charge(edition, n, time, era ~= edition.era) end
        at, key.seen = at + SIZE, time
      end
      if at > 1 then key.line, key.changed = key.line:sub(at), true end
      key.waiters = #key.line / SIZE
      if key.waiters == 0 or key.plan and key.plan.stale <= key.now then key.plan, key.changed = false, true end
    end,

    join = function(key, time, n)
      local ahead = plan(key)
      charge(ahead, n, time)
      key.joined = key.joined or {}
      key.joined[#key.joined + 1] = encode(SLOT, time, n, key.editions[1].era)
      ahead.tail, key.waiters = time, key.waiters + 1
      return ahead
    end,

    leave = function(key, time, n, era)
      local low, high = 0, #key.line / SIZE
      while low < high do
        local middle = floor((low + high) / 2)
        if decode(SLOT, key.line, middle * SIZE + 1) < time then low = middle + 1 else high = middle end
      end
      local slot, left = encode(SLOT, time, n, era), key.left or {}
      local at = key.line:find(slot, low * SIZE + 1, true)
      while at and left[at] do at = key.line:find(slot, at + SIZE, true) end -- equal slots are interchangeable
      if at then left[at], key.left, key.waiters = true, left, key.waiters - 1 end
    end,
  }
end
