// Clusters of blocks: their barrier, and addresses in each other's shared memory.
// Such an address has the owner's rank, plus 1, above its offset. A block's own have none.
#include "exec/access.h"
#include "exec/handlers.h"

namespace gpusim
{
namespace
{

constexpr unsigned offset_bits = 24;

void open_if_complete(Cluster &cluster)
{
    if (cluster.arrived > 0 && cluster.arrived == cluster.live_threads) {
        cluster.arrived = 0;
        cluster.phase++;
    }
}

void arrive(Thread &thread, const Instruction &i)
{
    Cluster &cluster = *thread.block->cluster;
    if (thread.cluster_phase > cluster.phase)
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the thread has arrived already, and not waited");
    if (!release_first(thread, i))
        return;
    thread.cluster_phase = cluster.phase + 1;
    thread.block->progressed = true;
    cluster.arrived++;
    open_if_complete(cluster);
}

void wait(Thread &thread, const Instruction &i)
{
    if (thread.block->cluster->phase >= thread.cluster_phase)
        return acquire_last(thread, i);
    thread.next = &i;
    thread.poll();
}

void map_address(Thread &thread, const Instruction &i)
{
    const Block &block = *thread.block;
    u64 address = thread.get(i, 1);
    u32 rank = thread.get32(i, 2);
    if (rank >= block.cluster->blocks.size())
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, "the cluster has no block of rank %u", rank);
    u64 window = i.space == Space::generic ? shared_window : 0;
    u64 owner = rank == block.rank ? 0 : u64{rank + 1} << offset_bits;
    thread.put(i, 0, window + owner + (address & low_bits(offset_bits)));
}

void rank_of_address(Thread &thread, const Instruction &i)
{
    u32 owner = thread.get32(i, 1) >> offset_bits;
    thread.put(i, 0, owner ? owner - 1 : thread.block->rank);
}

} // namespace

void leave_cluster(Thread &thread)
{
    Cluster &cluster = *thread.block->cluster;
    cluster.live_threads--;
    cluster.arrived -= thread.cluster_phase > cluster.phase;
    open_if_complete(cluster);
    if (!thread.block->live_warps)
        cluster.blocks[thread.block->rank] = nullptr;
}

Block &owner_of_shared(Thread &thread, const Instruction &i, u64 &address)
{
    const std::vector<Block *> &blocks = thread.block->cluster->blocks;
    u32 rank = (static_cast<u32>(address) >> offset_bits) - 1;
    if (rank >= blocks.size() || !(i.space == Space::generic || i.has(Flag::in_cluster)))
        return *thread.block;
    if (!blocks[rank])
        fail(CUDA_ERROR_ILLEGAL_ADDRESS,
             "block %u of the cluster has ended, and its shared memory with it", rank);
    address &= low_bits(offset_bits);
    return *blocks[rank];
}

Handler select_cluster(std::string_view opcode, Instruction &i)
{
    if (opcode == "mapa")
        return map_address;
    if (opcode == "getctarank")
        return rank_of_address;
    if (opcode != "barrier" || !i.has(Flag::cluster))
        return nullptr;
    if (i.order == Order::weak)
        i.order = i.has(Flag::arrive) ? Order::release : Order::acquire;
    return i.has(Flag::arrive) ? arrive : wait;
}

} // namespace gpusim
