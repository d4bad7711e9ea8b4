/* Parses an XML document with Expat. */
#include "corpus.h"
#include "expat.h"

static char document[4 * SIZE], *end = document;
static long elements, seen;
static int digesting;

static void on_start(void *unused, const XML_Char *name, const XML_Char **attributes)
{
    seen++;
    for (; digesting && *attributes; attributes++)
        absorb(*attributes, strlen(*attributes));
}

static void on_text(void *unused, const XML_Char *characters, int size)
{
    if (digesting)
        absorb(characters, (size_t)size);
}

static void write_element(int depth)
{
    char name[16] = {0}, word[16] = {0};

    random_word(name, 30);
    random_word(word, 3000);
    end += sprintf(end, "<%s id=\"%u\" class=\"%s\">", name, random_below(100000), word);
    for (uint32_t parts = depth ? random_below(8) : 200; parts--;) {
        if (depth < 2 || (depth < 4 && !random_below(6)))
            write_element(depth + 1);
        else
            end += random_word(end, 3000), end += sprintf(end, random_below(20) ? " " : " &amp;\n");
    }
    end += sprintf(end, "</%s>\n", name);
    elements++;
}

static int work(void)
{
    XML_Parser parser = XML_ParserCreate(NULL);

    seen = 0;
    XML_SetStartElementHandler(parser, on_start);
    XML_SetCharacterDataHandler(parser, on_text);
    int parsed = XML_Parse(parser, document, (int)(end - document), 1) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return parsed && seen == elements;
}

static void prepare(void)
{
    write_element(0);
    digesting = 1;
    work();
    digesting = 0;
    print_digest();
}
