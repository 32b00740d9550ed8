-- Calendar counts the permits `used` in the period that `ends` at a second of the
-- server's clock, and those `owed` to the periods that follow. The grants that it
-- counts were made from `first` to `last`.
--
-- Lua knows no zones. A caller sends with its limit each zone's offsets for the
-- year to come. For a key's other editions there is the `offset` last used.
function loadCalendar()
  local FIELDS, SHIFT, SHIFT_SIZE = '<dddddd', '<dd', 16
  local HOUR, DAY, WEEK = 3600, 86400, 604800
  local second, fraction = tonumber(serverTime[1]), serverTime[2] * 1e3

  local zones = {}
  for _, limit in ipairs(limits) do
    local at, name, shifts = 1, nil, nil
    while at <= #limit.zones do
      name, shifts, at = decode('<Hc0Hc0', limit.zones, at)
      zones[name] = shifts
    end
  end

  -- offsetAt returns the offset of a part's zone at a second, and when it next changes.
  local function offsetAt(c, wall)
    local shifts, offset = zones[c.rule.zone] or '', c.offset
    for at = 1, #shifts, SHIFT_SIZE do
      local from, shifted = decode(SHIFT, shifts, at)
      if from > wall and at > 1 then return offset, from end
      offset = shifted
    end
    return offset, NEVER
  end

  -- firstDay returns the day, counted from 1970, on which a month starts. Months count
  -- from March of the year 0, which puts each leap day at the end of a year.
  local function firstDay(month)
    local year = floor(month / 12)
    return 365 * year + floor(year / 4) - floor(year / 100) + floor(year / 400) + floor((153 * (month % 12) + 2) / 5) - 719468
  end

  -- boundary returns the reading at which the n-th period after that of a reading ends.
  local function boundary(usual, reading, n)
    if usual <= WEEK then
      local monday = usual == WEEK and 4 * DAY or 0 -- 1970 began on a Thursday
      return (floor((reading - monday) / usual) + n + 1) * usual + monday
    end
    local day = floor(reading / DAY)
    local month = floor((day - firstDay(0)) / (365.2425 / 12)) - 1 -- never too many
    while firstDay(month + 1) <= day do month = month + 1 end
    return firstDay(month + n + 1) * DAY
  end

  -- endAfter returns the end of the n-th period after the one that a second is in.
  local function endAfter(c, wall, n)
    local usual = c.rule.period / 1e9
    if n * usual > 2 ^ 34 then return NEVER end
    if usual <= HOUR then wall, n = wall + n * usual, 0 end
    local offset, change = offsetAt(c, wall)
    local target = boundary(usual, wall + offset, n)
    while change <= target - offset do
      wall = change
      offset, change = offsetAt(c, wall)
      if wall + offset >= target or usual <= HOUR and (wall + offset) % usual == 0 then return wall end
    end
    return target - offset
  end

  -- These convert between the key's clock and the seconds of the server's.
  local function wallAt(time) return second + floor((fraction + (time - keyNow)) / 1e9) end
  local function timeAt(wall) return keyNow + ((wall - second) * 1e9 - fraction) end

  -- current returns ends, used and owed for the period that a time is in.
  local function current(c, time)
    local wall, capacity, owed = wallAt(time), c.rule.capacity, c.owed
    if wall < c.ends then return c.ends, c.used, owed end
    if owed > 0 then -- each whole period since has paid a quota of it
      local passed, most = 0, min(ceil(owed / capacity), floor((wall - c.ends) / c.rule.period * 2e9) + 2)
      while passed < most do
        local middle = floor((passed + most) / 2)
        if endAfter(c, c.ends, middle) > wall then most = middle else passed = middle + 1 end
      end
      owed = max(owed - passed * capacity, 0)
    end
    return endAfter(c, wall, 0), min(owed, capacity), max(owed - capacity, 0)
  end

  local function open(c, now)
    if wallAt(now) < c.ends then return end
    c.ends, c.used, c.owed = current(c, now)
    c.first, c.last, c.offset = now, now, offsetAt(c, c.ends - 1)
  end

  local function count(c, n, now)
    if n == 0 then return end
    if c.used == 0 then c.first = now end
    c.used, c.last = c.used + n, now
  end

  local function charge(c, n, _, now, _, guest)
    open(c, now)
    local fits = guest and n or min(n, max(c.rule.capacity - c.used, 0))
    count(c, fits, now)
    c.owed = c.owed + (n - fits)
  end

  local function due(c, ahead, n, from)
    local capacity, ends, used, owed = c.rule.capacity, current(c, from)
    local left = max(capacity - used, 0)
    if ahead + n <= left - owed then return from end
    -- Only those ahead can use what is left, as a call is not split between periods.
    local later = floor((ahead + n - min(left, ahead) + owed - 1) / capacity)
    return timeAt(later == 0 and ends or endAfter(c, ends, later - 1))
  end

  local function whole(c) return due(c, 0, c.rule.capacity, keyNow) end

  local function horizon(c, now)
    local wall = wallAt(now)
    local start = endAfter(c, wall - 3 * c.rule.period / 1e9, 0) -- no period is twice as long as usual
    while endAfter(c, start, 0) <= wall do start = endAfter(c, start, 0) end
    return timeAt(start)
  end

  return {
    new = function(rule, now) return {rule = rule, ends = -NEVER, used = 0, owed = 0, first = now, last = now, offset = 0} end,

    read = function(rule, text, at)
      local ends, used, owed, first, last, offset, after = decode(FIELDS, text, at)
      return {rule = rule, ends = ends, used = used, owed = owed, first = first, last = last, offset = offset}, after
    end,

    write = function(c) return encode(FIELDS, c.ends, c.used, c.owed, c.first, c.last, c.offset), '' end,

    due = due, charge = charge, whole = whole, rested = whole, horizon = horizon,

    refund = function(c, n, now, grant)
      open(c, now)
      if grant.time < c.first then return end
      local owed = c.owed -- which takes the room that this makes
      c.used, c.owed = max(c.used - n, 0), 0
      charge(c, owed, now, now)
    end,

    room = function(c, now)
      open(c, now)
      local calls = max(c.rule.capacity - c.used, 0)
      return calls, c.used > 0 and due(c, 0, calls + 1, now) - now or 0
    end,

    endsBy = function(c, now, later) return wallAt(later) >= current(c, now) end,

    -- It takes its grants to be spread evenly, and dates them all as late as they can be.
    recall = function(c, from, now)
      open(c, now)
      local history, used = {since = c.first, owed = c.owed, sum = 0}, c.used
      if used > 0 and c.last >= from then
        if c.first < from then used = ceil(used * (c.last - from + 1) / (c.last - c.first + 1)) end
        history[1], history.sum = {time = c.last, permits = used}, used
      end
      return history
    end,

    inherit = function(c, history, now)
      open(c, now)
      for _, entry in ipairs(history) do count(c, entry.permits, min(entry.time, now)) end
      if c.used > 0 then c.first = min(c.first, max(history.since, horizon(c, now))) end
      charge(c, history.owed, now, now)
    end,
  }
end
