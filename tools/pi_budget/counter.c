// A qemu plugin that keeps the number of guest instructions in a file, which the guest maps and reads as its clock.
// Debian ships no header for plugins, so the calls are declared here, as of qemu 7.2.

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { ADD_U64 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t id, void *block));
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t amount);
size_t qemu_plugin_tb_n_insns(const void *block);

int qemu_plugin_version = 1;
static uint64_t *count;

static void translated(uint64_t id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_U64, count, qemu_plugin_tb_n_insns(block));
}

// The one argument is count=PATH.
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    count = mmap(NULL, sizeof *count, PROT_WRITE, MAP_SHARED, open(strchr(argv[0], '=') + 1, O_RDWR), 0);
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    return count == MAP_FAILED;
}
