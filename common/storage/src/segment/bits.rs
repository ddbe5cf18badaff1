//! Parquet's packed encodings of whole numbers. The decoders read only what the encoders here write.

/// Values are packed this many at a time, which fills as many words as a value has bits.
const GROUP: usize = 64;
/// The miniblocks in a block of DELTA_BINARY_PACKED, each of which is a group.
const GROUPS_IN_BLOCK: usize = 4;

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn take_varint(input: &mut &[u8]) -> u64 {
    let length = 1 + input.iter().take_while(|&&byte| byte >= 0x80).count();
    take(input, length).iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}

fn put_zigzag(out: &mut Vec<u8>, value: i64) {
    put_varint(out, (value << 1 ^ value >> 63) as u64);
}

fn take_zigzag(input: &mut &[u8]) -> i64 {
    let value = take_varint(input);
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

fn take<'a>(input: &mut &'a [u8], bytes: usize) -> &'a [u8] {
    let taken;
    (taken, *input) = input.split_at(bytes);
    taken
}

fn width_of(value: u64) -> usize {
    (u64::BITS - value.leading_zeros()) as usize
}

#[inline]
fn pack(out: &mut Vec<u8>, values: &[u64; GROUP], width: usize) {
    let mut words = [[0; 8]; GROUP + 1];
    let mut word = 0;
    for (i, &value) in values.iter().enumerate() {
        let (at, shift) = (i * width / 64 % GROUP, i * width % 64);
        word |= value << shift;
        words[at] = word.to_le_bytes();
        if shift + width >= 64 {
            word = value >> 1 >> (63 - shift);
            words[at + 1] = word.to_le_bytes();
        }
    }
    out.extend_from_slice(words[..width].as_flattened());
}

/// Each usual width has a loop of its own, whose shifts are constants.
#[inline]
fn unpack(input: &mut &[u8], width: usize) -> [u64; GROUP] {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_fixed::<$width>(input),)*
                _ => unpack_any(input, width),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28)
}

#[inline(never)]
fn unpack_fixed<const WIDTH: usize>(input: &mut &[u8]) -> [u64; GROUP] {
    let mut padded = [0; 32 * GROUP / 8];
    padded[..WIDTH * 8].copy_from_slice(take(input, WIDTH * 8));
    let mut values = [0; GROUP];
    // Eight values fill whole bytes, so each eight have the same shifts.
    for (eight, values) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        for (i, value) in values.iter_mut().enumerate() {
            let bytes = padded[eight * WIDTH + i * WIDTH / 8..].first_chunk().expect("the padding covers a word");
            *value = u64::from_le_bytes(*bytes) >> (i * WIDTH % 8) & ((1 << WIDTH) - 1);
        }
    }
    values
}

fn unpack_any(input: &mut &[u8], width: usize) -> [u64; GROUP] {
    let mut words = [[0; 8]; GROUP + 1];
    words[..width].as_flattened_mut().copy_from_slice(take(input, width * 8));
    let mask = ((1u128 << width) - 1) as u64;
    std::array::from_fn(|i| {
        let (at, shift) = (i * width / 64 % GROUP, i * width % 64);
        let pair = u128::from(u64::from_le_bytes(words[at])) | u128::from(u64::from_le_bytes(words[at + 1])) << 64;
        (pair >> shift) as u64 & mask
    })
}

/// DELTA_BINARY_PACKED. Differences wrap around at the physical type's size, which is 32 bits if `narrow`.
pub fn put_deltas(out: &mut Vec<u8>, values: &[i64], narrow: bool) {
    const BLOCK: usize = GROUP * GROUPS_IN_BLOCK;
    for number in [BLOCK, GROUPS_IN_BLOCK, values.len()] {
        put_varint(out, number as u64);
    }
    put_zigzag(out, values.first().copied().unwrap_or(0));
    let mut deltas = [0; BLOCK];
    for (block, before) in values.get(1..).unwrap_or_default().chunks(BLOCK).zip(values.chunks(BLOCK)) {
        let deltas = &mut deltas[..block.len()];
        for ((delta, value), before) in deltas.iter_mut().zip(block).zip(before) {
            *delta = wrap(value.wrapping_sub(*before), narrow);
        }
        let least = deltas.iter().copied().min().unwrap_or(0);
        put_zigzag(out, least);
        let widths_at = out.len();
        out.extend([0; GROUPS_IN_BLOCK]);
        for (i, deltas) in deltas.chunks(GROUP).enumerate() {
            let mut group = [0; GROUP];
            group.iter_mut().zip(deltas).for_each(|(packed, delta)| *packed = delta.wrapping_sub(least) as u64);
            let width = width_of(group.iter().fold(0, |all, value| all | value));
            out[widths_at + i] = width as u8;
            pack(out, &group, width);
        }
    }
}

pub fn take_deltas(input: &mut &[u8], narrow: bool) -> Vec<i64> {
    let [_block, _groups, count] = std::array::from_fn(|_| take_varint(input) as usize);
    let mut last = take_zigzag(input);
    let mut values = Vec::with_capacity(count + GROUP);
    values.push(last);
    while values.len() < count {
        let least = take_zigzag(input);
        let groups = (count - values.len()).div_ceil(GROUP);
        for &width in take(input, GROUPS_IN_BLOCK).iter().take(groups) {
            values.extend(unpack(input, width.into()).iter().map(|&delta| {
                last = last.wrapping_add(least.wrapping_add(delta as i64));
                wrap(last, narrow)
            }));
        }
    }
    values.truncate(count);
    values
}

#[inline]
fn wrap(value: i64, narrow: bool) -> i64 {
    if narrow { (value as i32).into() } else { value }
}

/// RLE_DICTIONARY's indices, as one bit-packed run.
pub fn put_codes(out: &mut Vec<u8>, codes: &[u32], entries: usize) {
    let width = width_of(entries.saturating_sub(1) as u64).max(1);
    out.push(width as u8);
    put_packed_run_header(out, codes.len().next_multiple_of(GROUP));
    for codes in codes.chunks(GROUP) {
        let mut group = [0; GROUP];
        group.iter_mut().zip(codes).for_each(|(packed, &code)| *packed = code.into());
        pack(out, &group, width);
    }
}

pub fn take_codes(input: &mut &[u8], count: usize) -> Vec<u32> {
    let width = take(input, 1)[0].into();
    take_varint(input);
    let mut codes = Vec::with_capacity(count + GROUP);
    while codes.len() < count {
        codes.extend(unpack(input, width).map(|code| code as u32));
    }
    codes.truncate(count);
    codes
}

pub fn put_packed_run_header(out: &mut Vec<u8>, values: usize) {
    put_varint(out, (values.div_ceil(8) as u64) << 1 | 1);
}

/// One bit for each value, the lowest first.
pub fn put_bitmap<T>(out: &mut Vec<u8>, values: &[T], is_set: impl Fn(&T) -> bool) {
    out.extend(values.chunks(8).map(|eight| eight.iter().rev().fold(0, |byte, v| byte << 1 | u8::from(is_set(v)))));
}

pub fn bitmap(bytes: &[u8], count: usize) -> impl Iterator<Item = bool> {
    (0..count).map(move |i| bytes[i / 8] >> (i % 8) & 1 == 1)
}
