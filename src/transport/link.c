#include "transport/link.h"

#include <stdlib.h>
#include <string.h>

#include "heap/segments.h"

/* No window holds more packets. */
enum { FURTHEST_AHEAD = 1 << 16 };

void gsh_link_close(struct gsh_link *link)
{
    gsh_packets_free(link->full.first);
    gsh_packets_free(link->kept.first);
    free(link->filling);
}

static void enqueue(struct gsh_packet_queue *queue, struct gsh_packet *packet)
{
    packet->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = packet;
    queue->last = packet;
}

/* Packets start small, since most hold one message and there may be one for each of many PEs. */
static struct gsh_packet *make_room(struct gsh_link *link, size_t bytes)
{
    struct gsh_packet *old = link->filling;
    if (old && old->header.bytes + bytes > GSH_PACKET_BYTES) {
        enqueue(&link->full, old);
        old = NULL;
    }
    size_t used = old ? old->header.bytes : 0;
    struct gsh_packet *packet = gsh_worker_new_packet(link->worker, 4 * used + bytes);
    packet->header = (struct gsh_packet_header){.source = (uint32_t)gsh_symmetric.me,
                                                .kind = link->sends,
                                                .connection = link->connection,
                                                .bytes = (uint32_t)used};
    if (old) {
        memcpy(packet->data, old->data, used);
        gsh_worker_free_packet(link->worker, old);
    }
    if (!link->listed) {
        link->listed = true;
        link->next_with_unsent = link->worker->with_unsent;
        link->worker->with_unsent = link;
    }
    return link->filling = packet;
}

char *gsh_link_append(struct gsh_link *link, const struct gsh_message *message)
{
    size_t size = gsh_message_size(message);
    struct gsh_packet *packet = link->filling;
    if (!packet || packet->header.bytes + size > packet->capacity)
        packet = make_room(link, size);
    char *end = packet->data + packet->header.bytes;
    packet->header.bytes += (uint32_t)size;
    memset(end + size - 8, 0, 8); /* the padding */
    memcpy(end, message, sizeof *message);
    return end + sizeof *message;
}

/* If it returns true, the packet may already be freed. */
static bool send_packet(struct gsh_link *link, struct gsh_packet *packet)
{
    if (!link->endpoint)
        link->endpoint = gsh_worker_endpoint(link->worker, link->pe);
    packet->header.sequence = link->sent;
    if (!link->endpoint->iface->transport->send(link->endpoint, packet))
        return false;
    link->sent++;
    return true;
}

bool gsh_link_push_full(struct gsh_link *link)
{
    uint32_t before = link->sent;
    for (struct gsh_packet *packet; (packet = link->full.first);) {
        struct gsh_packet *next = packet->next;
        if (!send_packet(link, packet))
            break;
        link->full.first = next;
    }
    return link->sent != before;
}

bool gsh_links_push(struct gsh_worker *worker)
{
    bool moved = false;
    for (struct gsh_link **place = &worker->with_unsent, *link; (link = *place);) {
        moved |= gsh_link_push_full(link);
        bool is_held = worker->holds_requests && link->sends == GSH_REQUESTS;
        if (!link->full.first && link->filling && !is_held && send_packet(link, link->filling)) {
            link->filling = NULL;
            moved = true;
        }
        link->listed = link->full.first || link->filling;
        if (link->listed)
            place = &link->next_with_unsent;
        else
            *place = link->next_with_unsent;
    }
    return moved;
}

/* Returns how many of the bytes were consumed. They may lie at any alignment. */
static uint32_t consume_messages(struct gsh_link *link, const char *data, uint32_t bytes,
                                 gsh_consumer *consume)
{
    uint32_t done = 0;
    for (struct gsh_message message; done < bytes; done += (uint32_t)gsh_message_size(&message)) {
        if (bytes - done < sizeof message)
            gsh_message_reject(link->pe, "it is cut short");
        memcpy(&message, data + done, sizeof message);
        if (message.bytes > GSHMEMI_PIECE_BYTES || bytes - done < gsh_message_size(&message))
            gsh_message_reject(link->pe, "its length is wrong");
        if (!consume(link, &message, data + done + sizeof message))
            break;
    }
    return done;
}

static uint32_t places_ahead(const struct gsh_link *link, const struct gsh_packet_header *header)
{
    return header->sequence - link->received;
}

static void keep(struct gsh_link *link, struct gsh_packet *packet)
{
    uint32_t ahead = places_ahead(link, &packet->header);
    if (!link->kept.first || places_ahead(link, &link->kept.last->header) < ahead) {
        enqueue(&link->kept, packet);
        return;
    }
    struct gsh_packet **place = &link->kept.first;
    while (places_ahead(link, &(*place)->header) < ahead)
        place = &(*place)->next;
    packet->next = *place;
    *place = packet;
    if (packet->next->header.sequence == packet->header.sequence)
        gsh_message_reject(link->pe, "it came twice");
}

void gsh_link_receive(struct gsh_link *link, const struct gsh_packet_header *header,
                      const char *data, gsh_consumer *consume)
{
    if (places_ahead(link, header) > FURTHEST_AHEAD)
        gsh_message_reject(link->pe, "it is out of sequence");
    if (link->kept.first || places_ahead(link, header) > 0) {
        keep(link, gsh_packet_copy(header, data));
        gsh_link_resume(link, consume);
        return;
    }
    uint32_t done = consume_messages(link, data, header->bytes, consume);
    if (done == header->bytes) {
        link->received++;
        return;
    }
    struct gsh_packet_header rest = *header;
    rest.bytes -= done;
    keep(link, gsh_packet_copy(&rest, data + done));
}

bool gsh_link_resume(struct gsh_link *link, gsh_consumer *consume)
{
    bool moved = false;
    for (struct gsh_packet *packet;
         (packet = link->kept.first) && places_ahead(link, &packet->header) == 0; free(packet)) {
        uint32_t left = packet->header.bytes - packet->cursor;
        uint32_t done = consume_messages(link, packet->data + packet->cursor, left, consume);
        packet->cursor += done;
        moved |= done > 0;
        if (done < left)
            break;
        link->kept.first = packet->next;
        link->received++;
    }
    return moved;
}
