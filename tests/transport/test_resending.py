from ldpnet.transport.resending import FrameSender, InOrder, NumberedSender


class Tape(list):
    send = list.append


def test_only_the_kept_frames_go_out_again_and_only_to_their_audience():
    first, second = Tape(), Tape()
    sender = FrameSender({4: (0, first), 9: (1, second)}, depth=3)
    for exchange in range(6):
        sender.send(exchange, [b"a%d" % exchange, b"b%d" % exchange])
    sender.resend(9, 0, None)
    sender.resend(4, 5, None)
    sender.forget(5)
    sender.resend(9, 0, None)
    assert (first[6:], second[6:]) == ([b"a5"], [b"b3", b"b4", b"b5", b"b5"])


def test_messages_come_through_once_and_in_order_in_each_life_of_their_sender():
    old, new, order, passed = Tape(), Tape(), InOrder(), []
    for tape, restarts, words in ((old, 0, b"a b c"), (new, 1, b"x y")):
        sender = NumberedSender(tape, (2, restarts))
        for word in words.split():
            sender.send(word)
    for message in (old[0], old[2], b"", new[1], old[0], new[0], old[1], old[2], old[1], new[1]):
        if found := order.next_in(message):
            order.confirm(found[0])
            passed.append(found[1])
    assert passed == b"a x b c y".split()


def test_a_sender_without_confirmations_fills_up():
    for size, room in ((10, 64), (1 << 20, 16)):
        tape = Tape()
        sender = NumberedSender(tape, (0, 0))
        while not sender.is_full:
            sender.send(bytes(size))
        sender.forget(room - 1)
        sender.resend(None)
        assert (sender.sent, sender.is_full, tape[room:]) == (room, False, [tape[room - 1]])
