/* Reading a file, and replacing one in a single step. */
#include "io/file.h"

#include "base/error.h"

#include <tenon/settings.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_BYTES = 4 << 20, SHRANK = -1, NAME_ATTEMPTS = 1000 };

tn_status tn_fail_errno(const char *action)
{
    if (errno == ENOMEM)
        return tn_fail(TN_ERROR_MEMORY, "cannot %s: out of host memory", action);
    return tn_fail(TN_ERROR_FILE, "cannot %s: %m", action);
}

static tn_status check_regular(const struct stat *facts)
{
    if (S_ISREG(facts->st_mode))
        return TN_OK;
    return tn_fail(TN_ERROR_FILE, "it is a %s, not a regular file",
                   S_ISDIR(facts->st_mode) ? "folder" : "pipe or a device");
}

tn_status tn_make_folder(const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return tn_fail(TN_ERROR_FILE, "the name of the folder is too long");
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) && errno != EEXIST)
            return tn_fail_in(tn_fail_errno("make the folder"), path);
        *slash = '/';
    }
    return TN_OK;
}

/* ---- Reading ---- */

tn_status tn_check_format_version(int64_t version, int newest)
{
    if (version < 1)
        return tn_fail(TN_ERROR_FILE, "it is damaged: its \"version\" is not a number from 1");
    if (version > newest)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "it is of format version %" PRId64 ", and Tenon %s reads up to %d; use a "
                       "newer Tenon",
                       version, tn_version(), newest);
    return TN_OK;
}

tn_status tn_input_open(const char *path, tn_input *input)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block */
    if (descriptor < 0)
        return tn_fail_errno("open it");
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !(input->stream = fdopen(descriptor, "rb"))) {
        tn_status status = tn_fail_errno("open it");
        close(descriptor);
        return status;
    }
    input->size = (uint64_t)facts.st_size;
    return check_regular(&facts);
}

typedef struct reading {
    int descriptor;
    uint64_t offset;
    char *data;
    size_t bytes;
    atomic_int error;
} reading;

static void read_piece(void *context, int64_t piece)
{
    reading *r = context;
    size_t at = (size_t)piece * PIECE_BYTES;
    size_t end = r->bytes - at < PIECE_BYTES ? r->bytes : at + PIECE_BYTES;
    while (at < end && !r->error) {
        ssize_t got = pread(r->descriptor, r->data + at, end - at, (off_t)(r->offset + at));
        if (got > 0)
            at += (size_t)got;
        else if (got == 0 || errno != EINTR)
            r->error = got ? errno : SHRANK;
    }
}

tn_status tn_input_read(const tn_input *input, uint64_t offset, void *data, size_t bytes)
{
    reading r = {fileno(input->stream), offset, data, bytes, 0};
    if (bytes <= PIECE_BYTES)
        read_piece(&r, 0);
    else
        tn_parallel_for((int64_t)((bytes + PIECE_BYTES - 1) / PIECE_BYTES), read_piece, &r);
    if (r.error == SHRANK)
        return tn_fail(TN_ERROR_FILE, "it was cut off while it was being read");
    if (!r.error)
        return TN_OK;
    errno = r.error;
    return tn_fail_errno("read it");
}

/* ---- Replacing ---- */

tn_status tn_write_bytes(void *stream, const void *data, size_t bytes)
{
    return fwrite(data, 1, bytes, stream) == bytes ? TN_OK : tn_fail_errno("write");
}

/* The new file. Where the file system allows, it has no name until it is whole, so that a process
 * that is killed leaves nothing behind. */
typedef struct draft {
    int folder, descriptor;
    char name[48]; /* "" while it has none */
} draft;

/* Links the file if it is open, and otherwise creates it. */
static bool give_name(draft *d)
{
    static atomic_uint serial;
    char source[40];
    snprintf(source, sizeof source, "/proc/self/fd/%d", d->descriptor);
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        snprintf(d->name, sizeof d->name, ".tenon-%d-%u.part", (int)getpid(), serial++);
        int result =
            d->descriptor >= 0
                ? linkat(AT_FDCWD, source, d->folder, d->name, AT_SYMLINK_FOLLOW)
                : openat(d->folder, d->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (result >= 0 && d->descriptor < 0)
            d->descriptor = result;
        if (result >= 0)
            return true;
        if (errno != EEXIST)
            break;
    }
    d->name[0] = '\0';
    return false;
}

static tn_status begin(draft *d, const char *target)
{
    struct stat old;
    bool exists = fstatat(d->folder, target, &old, 0) == 0;
    if (exists && check_regular(&old))
        return TN_ERROR_FILE;
    if (exists && faccessat(d->folder, target, W_OK, AT_EACCESS) != 0)
        return tn_fail_errno("replace it");
    if (access("/proc/self/fd", X_OK) == 0)
        d->descriptor = openat(d->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (d->descriptor < 0 && !give_name(d))
        return tn_fail_errno("create a file in its folder");
    if (exists)
        fchmod(d->descriptor, old.st_mode & 0777); /* some file systems have no modes */
    return TN_OK;
}

static tn_status commit(draft *d, FILE *stream, const char *target)
{
    if (fflush(stream) != 0 || ferror(stream) || fsync(d->descriptor) != 0)
        return tn_fail_errno("write");
    if ((!d->name[0] && !give_name(d)) || renameat(d->folder, d->name, d->folder, target) != 0)
        return tn_fail_errno("put the new file in place");
    fsync(d->folder); /* if the new name is lost in a crash, the old file is still whole */
    return TN_OK;
}

/* Follows links, so that the file is replaced and not a link to it. `name` points into `room`. */
static tn_status open_folder(const char *path, char room[PATH_MAX], int *folder, const char **name)
{
    errno = ENAMETOOLONG;
    if (strlen(path) >= PATH_MAX)
        return tn_fail_errno("write");
    if (!realpath(path, room))
        memcpy(room, path, strlen(path) + 1);
    char *slash = strrchr(room, '/');
    *name = slash ? slash + 1 : room;
    if (slash)
        *slash = '\0';
    *folder = open(!slash ? "." : slash == room ? "/" : room, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *folder < 0 ? tn_fail_errno("open its folder") : TN_OK;
}

tn_status tn_replace_file(const char *path, tn_status (*write)(FILE *stream, void *context),
                          void *context)
{
    char room[PATH_MAX];
    const char *target = "";
    draft d = {.descriptor = -1};
    tn_status status = open_folder(path, room, &d.folder, &target);
    if (status)
        return status;
    FILE *stream = NULL;
    status = begin(&d, target);
    if (!status && !(stream = fdopen(d.descriptor, "wb")))
        status = tn_fail_errno("write");
    if (!status)
        status = write(stream, context);
    if (!status)
        status = commit(&d, stream, target);
    if (stream)
        fclose(stream);
    else if (d.descriptor >= 0)
        close(d.descriptor);
    if (status && d.name[0])
        unlinkat(d.folder, d.name, 0);
    close(d.folder);
    return status;
}
