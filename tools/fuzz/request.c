/* The stopwatch's request. */
#include "../../src/stopwatch/stopwatch.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct request request;
    char *entries = text_of(bytes, size);
    assert(parse_request(&request, entries, size));
    for (char **word = request.arguments; *word; word++)
        assert(*word > entries && *word + strlen(*word) <= entries + size);
    free(request.arguments);
    free(request.variables);
    free(entries);
    return 0;
}
