/* A stack machine that counts primes by trial division. Like most interpreters, it dispatches every
 * instruction through a table, so it is all indirect calls and returns. */

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, REMAINDER, LESS, JUMP, JUMP_IF_ZERO, HALT };
enum { NUMBER, DIVISOR, COUNT };
enum { LIMIT = 500, PRIMES_BELOW_LIMIT = 95 };

struct instruction {
    int opcode, operand;
};

struct machine {
    const struct instruction *code, *next;
    long stack[16], *top, variables[3];
};

static void push(struct machine *m, int value) { *++m->top = value; }
static void load(struct machine *m, int slot) { *++m->top = m->variables[slot]; }
static void store(struct machine *m, int slot) { m->variables[slot] = *m->top--; }
static void add(struct machine *m, int unused) { (void)unused; m->top--; m->top[0] += m->top[1]; }
static void multiply(struct machine *m, int unused) { (void)unused; m->top--; m->top[0] *= m->top[1]; }
static void modulo(struct machine *m, int unused) { (void)unused; m->top--; m->top[0] %= m->top[1]; }
static void less(struct machine *m, int unused) { (void)unused; m->top--; m->top[0] = m->top[0] < m->top[1]; }
static void jump(struct machine *m, int target) { m->next = m->code + target; }
static void jump_if_zero(struct machine *m, int target) { if (!*m->top--) m->next = m->code + target; }
static void halt(struct machine *m, int unused) { (void)unused; m->next = NULL; }

static void (*const handlers[])(struct machine *, int) = {
    push, load, store, add, multiply, modulo, less, jump, jump_if_zero, halt,
};

static struct instruction code[64];
static int length;

static int emit(int opcode, int operand)
{
    code[length] = (struct instruction){opcode, operand};
    return length++;
}

static void emit_increment(int slot)
{
    emit(LOAD, slot), emit(PUSH, 1), emit(ADD, 0), emit(STORE, slot);
}

static void prepare(void)
{
    int each_number, each_divisor, finished, undecided, composite, prime;

    emit(PUSH, 2), emit(STORE, NUMBER);
    each_number = emit(LOAD, NUMBER), emit(PUSH, LIMIT), emit(LESS, 0);
    finished = emit(JUMP_IF_ZERO, 0);
    emit(PUSH, 2), emit(STORE, DIVISOR);

    each_divisor = emit(LOAD, NUMBER), emit(LOAD, DIVISOR), emit(LOAD, DIVISOR), emit(MULTIPLY, 0), emit(LESS, 0);
    undecided = emit(JUMP_IF_ZERO, 0);
    emit_increment(COUNT);
    prime = emit(JUMP, 0);
    code[undecided].operand = emit(LOAD, NUMBER), emit(LOAD, DIVISOR), emit(REMAINDER, 0);
    composite = emit(JUMP_IF_ZERO, 0);
    emit_increment(DIVISOR);
    emit(JUMP, each_divisor);

    code[prime].operand = code[composite].operand = length;
    emit_increment(NUMBER);
    emit(JUMP, each_number);
    code[finished].operand = emit(HALT, 0);
}

static int work(void)
{
    struct machine m = {code, code, {0}, NULL, {0}};

    m.top = m.stack;
    while (m.next) {
        const struct instruction *now = m.next++;
        handlers[now->opcode](&m, now->operand);
    }
    return m.variables[COUNT] == PRIMES_BELOW_LIMIT;
}
