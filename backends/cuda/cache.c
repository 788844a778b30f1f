/* An entry is a header, its whole key and the image, in a file named by the key's hash. Its time of
 * modification is that of its last use. */
#include "cache.h"

#include <tenon/settings.h>

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { NAME_LENGTH = 16, DRAFT_LENGTH = NAME_LENGTH + 7, DEFAULT_MEGABYTES = 512 };

typedef struct entry_header {
    uint64_t key_size;
    uint64_t image_size;
    uint64_t image_hash;
} entry_header;

/* FNV-1a. */
static uint64_t hash_of(const char *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return hash;
}

static bool entry_path(const char *shelf, const char *key, char path[PATH_MAX])
{
    const char *root = tn_setting("TENON_CACHE_DIR");
    const char *within = "";
    if (!root) {
        root = secure_getenv("XDG_CACHE_HOME");
        within = "/tenon";
        if (!root || root[0] != '/') {
            root = secure_getenv("HOME");
            within = "/.cache/tenon";
        }
    }
    return root && root[0] != '\0' &&
           snprintf(path, PATH_MAX, "%s%s/%s/%016" PRIx64, root, within, shelf,
                    hash_of(key, strlen(key))) < PATH_MAX;
}

/* An entry is code that will run, so one that another user could have written is passed over. */
static bool is_trusted(const struct stat *file)
{
    return S_ISREG(file->st_mode) && (file->st_uid == geteuid() || file->st_uid == 0) &&
           (file->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool read_entry(int file, const char *key, cuda_image *image)
{
    struct stat facts;
    entry_header header;
    size_t key_size = strlen(key);
    if (fstat(file, &facts) != 0 || !is_trusted(&facts) ||
        (size_t)facts.st_size <= sizeof header + key_size ||
        read(file, &header, sizeof header) != sizeof header)
        return false;
    size_t rest = (size_t)facts.st_size - sizeof header;
    if (header.key_size != key_size || header.image_size != rest - key_size)
        return false;

    char *bytes = malloc(rest);
    if (!bytes || read(file, bytes, rest) != (ssize_t)rest || memcmp(bytes, key, key_size) != 0 ||
        hash_of(bytes + key_size, header.image_size) != header.image_hash) {
        free(bytes);
        return false;
    }
    memmove(bytes, bytes + key_size, header.image_size);
    *image = (cuda_image){bytes, header.image_size};
    return true;
}

bool cuda_cache_read(const char *shelf, const char *key, cuda_image *image)
{
    char path[PATH_MAX];
    int file = entry_path(shelf, key, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return false;
    errno = 0;
    bool found = read_entry(file, key, image), lacks_memory = !found && errno == ENOMEM;
    if (found)
        futimens(file, NULL);
    close(file);
    if (!found && !lacks_memory)
        tn_log_message(TN_LOG_INFO, "cuda: %s is damaged or not ours; compiling afresh", path);
    errno = lacks_memory ? ENOMEM : 0;
    return found;
}

static void make_folders_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

static bool write_entry(int file, const char *key, const cuda_image *image)
{
    entry_header header = {strlen(key), image->size, hash_of(image->bytes, image->size)};
    struct iovec parts[] = {
        {&header, sizeof header}, {(char *)key, header.key_size}, {image->bytes, image->size}};
    errno = ENOSPC; /* the cause of a short write, which sets none */
    bool written =
        writev(file, parts, 3) == (ssize_t)(sizeof header + header.key_size + image->size);
    return close(file) == 0 && written;
}

static int64_t byte_limit(void)
{
    const char *text = tn_setting("TENON_CACHE_MEGABYTES");
    if (!text)
        return (int64_t)DEFAULT_MEGABYTES << 20;
    char *rest = NULL;
    long long megabytes = strtoll(text, &rest, 10);
    if (isdigit((unsigned char)text[0]) && !*rest && megabytes > 0)
        return megabytes > INT64_MAX >> 20 ? INT64_MAX : megabytes << 20;
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        tn_log_message(TN_LOG_WARN,
                       "TENON_CACHE_MEGABYTES is \"%s\", not a whole number above 0; using %d",
                       text, DEFAULT_MEGABYTES);
    return (int64_t)DEFAULT_MEGABYTES << 20;
}

typedef struct listed_file {
    struct timespec used;
    int64_t size;
    char name[DRAFT_LENGTH + 1];
} listed_file;

/* An entry, or the draft of one, which a process that was killed may have left. */
static bool has_our_name(const struct dirent *file)
{
    const char *name = file->d_name;
    return strspn(name, "0123456789abcdef") == NAME_LENGTH &&
           (!name[NAME_LENGTH] || (name[NAME_LENGTH] == '.' && strlen(name) == DRAFT_LENGTH));
}

/* Gives the count. Another process may remove any of them meanwhile. */
static size_t list_files(DIR *folder, listed_file **files)
{
    size_t count = 0, capacity = 0;
    struct stat facts;
    for (const struct dirent *each; (each = readdir(folder));) {
        if (!has_our_name(each) ||
            fstatat(dirfd(folder), each->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (count == capacity) {
            capacity = 2 * capacity + 256;
            listed_file *grown = reallocarray(*files, capacity, sizeof **files);
            if (!grown)
                return 0;
            *files = grown;
        }
        listed_file *file = &(*files)[count++];
        *file = (listed_file){.used = facts.st_mtim, .size = facts.st_size};
        memcpy(file->name, each->d_name, strlen(each->d_name));
    }
    return count;
}

static int latest_first(const void *left, const void *right)
{
    struct timespec a = ((const listed_file *)left)->used, b = ((const listed_file *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec)
                                : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

static void keep_latest(const char *path, int64_t bytes)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    listed_file *files = NULL;
    size_t count = list_files(folder, &files);
    if (count > 0)
        qsort(files, count, sizeof *files, latest_first);
    for (size_t i = 0; i < count; i++) {
        bytes -= files[i].size;
        if (bytes < 0)
            unlinkat(dirfd(folder), files[i].name, 0);
    }
    free(files);
    closedir(folder);
}

/* A look at every file leaves an eighth of the limit free, and lasts until this process has
 * written that much. */
static void make_room(char *path, size_t size)
{
    static _Atomic int64_t room;
    if (atomic_fetch_sub(&room, (int64_t)size) >= (int64_t)size)
        return;
    int64_t limit = byte_limit();
    atomic_store(&room, limit / 8);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    keep_latest(path, limit - limit / 8 - (int64_t)size);
    *slash = '/';
}

void cuda_cache_write(const char *shelf, const char *key, const cuda_image *image)
{
    char path[PATH_MAX];
    char draft[PATH_MAX + 8];
    if (!entry_path(shelf, key, path))
        return;
    make_folders_above(path);
    make_room(path, sizeof(entry_header) + strlen(key) + image->size);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file >= 0 && write_entry(file, key, image) && rename(draft, path) == 0)
        return;
    tn_log_message(TN_LOG_INFO, "cuda: cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        unlink(draft);
}
