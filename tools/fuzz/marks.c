/* The marks, as they come out of a runtime among whatever else it prints. The input's first byte
 * is the size of the pieces in which the rest arrives. */
#include "../../src/stopwatch/marks.c"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint8_t piece_size;
    take(&piece_size, 1, &bytes, &size);
    report_size = 0;
    while (size > 0) {
        size_t length = piece_size > 0 && piece_size < size ? piece_size : size;
        receive_marks((const char *)bytes, length);
        bytes += length;
        size -= length;
    }
    receive_marks("\n", 1);
    assert(report_size < sizeof report && (report_size == 0 || report[report_size - 1] == '\n'));
    return 0;
}
