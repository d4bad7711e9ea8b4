-- Four everyday jobs for an interpreter. Each checks its own result, and its time is printed.
local jobs = {}

function jobs.calls()
  local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
  assert(fibonacci(26) == 121393)
end

function jobs.sort()
  local list = {}
  for i = 1, 20011 do list[i] = i * 7919 % 20011 end
  table.sort(list, function(a, b) return a > b end)
  for i, value in ipairs(list) do assert(value == 20011 - i) end
end

function jobs.strings()
  local lines = {}
  for i = 1, 20000 do lines[i] = ("key%d=%x"):format(i % 500, i) end
  local sum = 0
  for value in table.concat(lines, "\n"):upper():gmatch("KEY%d+=(%x+)") do sum = sum + tonumber(value, 16) end
  assert(sum == 20000 * 20001 // 2)
end

function jobs.trees()
  local function grow(depth) return depth == 0 and {} or { grow(depth - 1), grow(depth - 1) } end
  local function count(tree) return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1 end
  for _ = 1, 10 do assert(count(grow(12)) == 8191) end
end

for _, name in ipairs({ "calls", "sort", "strings", "trees" }) do
  local start = os.clock()
  jobs[name]()
  print(("%s: %.3f ms"):format(name, (os.clock() - start) * 1000))
end
