#include <stddef.h>
#include <stdint.h>

// A request holds no pointers, so Go can pass it without pinning anything.
typedef struct {
  int image_width, image_height;  // as the caller read them
  int reduction;                  // 1, 2, 4 or 8: the output's pixels are so many of the image's wide and high
  int x, y, width, height;        // in: the pixels needed. Out: x is where the rows start.
  size_t stride;                  // between rows of the output
  int huffman;                    // our decoders may read the frame: it is Huffman-coded, and not lossless
  int channels, from_ycc;         // if not 0, the file has so many: as they are stored, or converted to RGB
  // Either the seek index has so many marks, or it has room for so many, and is to be made. Then `marks` is set, unless the
  // file has several scans, or one that is not regular to its end.
  size_t marks, room;
  char message[200];
} cedar_jpeg_request;

enum { CEDAR_JPEG_OK, CEDAR_JPEG_CUT_SHORT, CEDAR_JPEG_DAMAGED, CEDAR_JPEG_NO_MEMORY };

// Rows may start and end this many pixels, in all, outside the columns asked for.
enum { CEDAR_JPEG_MARGIN = 64 };

// cedar_jpeg_workspace is the size of the workspace that a file of this size needs.
size_t cedar_jpeg_workspace(size_t size);

// cedar_jpeg_decode writes RGB rows to out. memory is the workspace: it starts as zeros, and carries
// tables from one call to the next. Without it, libjpeg decodes alone.
int cedar_jpeg_decode(const uint8_t *data, size_t size, cedar_jpeg_request *request, uint8_t *index, uint8_t *out, void *memory);

const char *cedar_jpeg_version(void);

// cedar_jpeg_tested reports whether private.h is known to hold for this libjpeg-turbo. If not, no request may set `huffman`.
int cedar_jpeg_tested(void);
