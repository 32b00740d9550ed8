-- Meter is Smooth, WarmUp and Bucket, in ticks: a permit is rule.permit of them
-- and a nanosecond rule.nano. At the time `at` a meter lacks `used` ticks to be
-- full, and what it lacks beyond its capacity is debt. Warmth 0 is cold.

-- surcharge is what the permits between two warmths cost above the stable price.
local function surcharge(ramp, from, to)
  return ramp.triangle * (max(1 - from / ramp.length, 0) ^ 2 - max(1 - to / ramp.length, 0) ^ 2)
end

-- catchUp forgets idle time beyond the capacity, which cools a WarmUp instead.
local function catchUp(m, now)
  local used = m.used - (now - m.at) * m.rule.nano
  if used < 0 then
    if m.warmth > 0 then m.warmth = max(m.warmth + used * m.rule.ramp.cooling, 0) end
    used = 0
  end
  m.used, m.at = used, now
end

Meter = {
  new = function(rule, now) return {rule = rule, at = now, used = 0, warmth = 0} end,

  read = function(rule, text, from)
    local at, used, warmth, after = decode('<ddd', text, from)
    return {rule = rule, at = at, used = used, warmth = warmth}, after
  end,

  write = function(m) return encode('<ddd', m.at, m.used, m.warmth), '' end,

  due = function(m, ahead, n, from)
    local rule = m.rule
    local allowed = rule.code == BUCKET and rule.capacity - n * rule.permit or rule.capacity
    local used, cost = m.used - (from - m.at) * rule.nano, ahead * rule.permit
    if rule.ramp and ahead > 0 then
      local warmth = max(m.warmth + min(used, 0) * rule.ramp.cooling, 0)
      cost = cost + surcharge(rule.ramp, warmth, warmth + cost)
    end
    local missing = max(used, 0) + cost - allowed
    return missing > 0 and from + ceil(missing / rule.nano) or from
  end,

  charge = function(m, n, asOf, _, _, guest)
    catchUp(m, asOf)
    local rule, ramp = m.rule, m.rule.ramp
    local cost = n * rule.permit
    if ramp then
      local warmer = min(m.warmth + cost, ramp.warm)
      cost, m.warmth = cost + surcharge(ramp, m.warmth, warmer), warmer
    end
    -- The traffic of a far higher limit must not leave this one days in debt.
    m.used = guest and max(m.used, min(m.used, rule.capacity) + cost) or m.used + cost
  end,

  refund = function(m, n, now)
    catchUp(m, now)
    local credit, ramp = n * m.rule.permit, m.rule.ramp
    if ramp then
      local colder = max(m.warmth - credit, 0)
      credit, m.warmth = credit + surcharge(ramp, colder, m.warmth), colder
    end
    m.used = max(m.used - credit, 0)
  end,

  room = function(m, now)
    if m.at ~= now then
      m = {rule = m.rule, at = m.at, used = m.used, warmth = m.warmth} -- a later charge may be as of earlier
      catchUp(m, now)
    end
    local rule, ramp, warmth = m.rule, m.rule.ramp, m.warmth
    local permit, stored, calls = rule.permit, rule.capacity - m.used, 0
    if stored >= 0 then
      calls = floor(stored / permit)
      if ramp and warmth < ramp.length then
        -- Cold permits cost more, so fewer may be covered: bisect for how many.
        local covered = 0
        calls = min(calls, 2 ^ 52)
        while covered < calls do
          local middle = ceil((covered + calls) / 2)
          if stored < middle * permit + surcharge(ramp, warmth, warmth + middle * permit) then
            calls = middle - 1
          else
            covered = middle
          end
        end
      end
      if rule.code ~= BUCKET then calls = calls + 1 end -- the one that pays later
    end
    local needed = (rule.code == BUCKET and calls + 1 or calls) * permit
    if ramp then needed = needed + surcharge(ramp, warmth, warmth + needed) end
    if needed > rule.capacity or needed < stored then return calls, 0 end
    return calls, ceil((needed - stored) / rule.nano)
  end,

  rested = function(m)
    local cooling = m.warmth > 0 and m.warmth / m.rule.ramp.cooling or 0
    return m.at + ceil((m.used + cooling) / m.rule.nano)
  end,
}
