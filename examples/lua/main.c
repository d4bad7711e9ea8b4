/* lua SCRIPT [ARGUMENT...]: the crate has Lua's library, but not its command. */
#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int main(int argc, char **argv)
{
    lua_State *lua = luaL_newstate();

    if (!lua || argc < 2)
        return 2;
    luaL_openlibs(lua);
    int failed = luaL_loadfile(lua, argv[1]);
    for (int i = 2; i < argc && !failed; i++)
        lua_pushstring(lua, argv[i]);
    if (failed || lua_pcall(lua, argc - 2, 0, 0)) {
        fprintf(stderr, "%s\n", lua_tostring(lua, -1));
        return 1;
    }
    lua_close(lua);
    return 0;
}
