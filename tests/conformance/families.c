/* The table of instruction forms. */
#include "base/macros.h"
#include "forms.h"

#define EXACT(code, operands)                                                                      \
    {                                                                                              \
        code, operands, false                                                                      \
    }
#define APPROXIMATE(code, operands)                                                                \
    {                                                                                              \
        code, operands, true                                                                       \
    }

#define ROUND "<.rn|.rz|.rm|.rp>"
#define WHOLE "<.rni|.rzi|.rmi|.rpi>"
#define FTZ "<|.ftz>"
#define SAT "<|.sat>"
#define ORDERED "eq|ne|lt|le|gt|ge"
#define UNORDERED "<" ORDERED "|equ|neu|ltu|leu|gtu|geu|num|nan>"
#define I32 "<u8|s8|u16|s16|u32|s32>"
#define I64 "<u64|s64>"
#define EXTREMA "<min|max>"

/* The old value and the new one. */
#define ATOMIC(space, bits, at, operation, sources)                                                \
    "st." space ".b" bits " [" at "], i0; atom." space "." operation " o0, [" at "], " sources     \
    "; ld.volatile." space ".b" bits " o1, [" at "];"
#define ATOMICS(bits, operation, sources, operands)                                                \
    EXACT(ATOMIC("global", bits, "gp", operation, sources), operands),                             \
        EXACT(ATOMIC("shared", bits, "sp", operation, sources), operands)

#define SHARE "st.shared.v4.b32 [sp], {i0,i1,i2,i3}; bar.warp.sync -1; "
#define MMA "mma.sync.aligned."
#define D2 " {o0,o1}, "
#define D4 " {o0,o1,o2,o3}, "
#define D8 " {o0,o1,o2,o3,o4,o5,o6,o7}, "
#define A1_B1_C2 "{i0}, {i1}, {i2,i3};"
#define A2_B1_C2 "{i0,i1}, {i2}, {i3,i4};"
#define A2_B1_C4 "{i0,i1}, {i2}, {i3,i4,i5,i6};"
#define A4_B2_C2 "{i0,i1,i2,i3}, {i4,i5}, {i6,i7};"
#define A4_B2_C4 "{i0,i1,i2,i3}, {i4,i5}, {i6,i7,i8,i9};"

/* 1 KiB of shared memory made of eight inputs, and the reverse. */
#define MATRIX "st.shared.v4.b32 [sp+512], {i4,i5,i6,i7}; " SHARE
#define READ_MATRIX                                                                                \
    " bar.warp.sync -1; ld.shared.v4.b32 {o0,o1,o2,o3}, [sp]; "                                    \
    "ld.shared.v4.b32 {o4,o5,o6,o7}, [sp+512];"
#define SHAPES "<m16n16k16|m32n8k16|m8n32k16>"
#define A8 "{a0,a1,a2,a3,a4,a5,a6,a7}"
#define B8 "{b0,b1,b2,b3,b4,b5,b6,b7}"
#define I8 "{i0,i1,i2,i3,i4,i5,i6,i7}"
#define WMMA(shape, a_layout, b_layout, types, a, b, product, c)                                   \
    ".reg .b32 a0,a1,a2,a3,a4,a5,a6,a7,b0,b1,b2,b3,b4,b5,b6,b7; " MATRIX                           \
    "wmma.load.a.sync.aligned." a_layout "." shape ".shared." types " " a ", [wp]; "               \
    "wmma.load.b.sync.aligned." b_layout "." shape ".shared." types " " b ", [wp]; "               \
    "wmma.mma.sync.aligned." a_layout "." b_layout "." shape "." product a ", " b ", " c ";"
#define C8 "{i8,i9,i10,i11,i12,i13,i14,i15}"

const struct family families[] = {
    /* Integers */
    EXACT("<add|sub|mul.lo|mul.hi|div|rem|min|max>.<u16|s16>", "w=ww"),
    EXACT("<add|sub|mul.lo|mul.hi|div|rem|min|max|mul24.lo|mul24.hi>.<u32|s32>", "i=ii"),
    EXACT("<add|sub|mul.lo|mul.hi|div|rem|min|max>." I64, "l=ll"),
    EXACT("<add.sat|sub.sat|min.relu|max.relu>.s32", "i=ii"),
    EXACT("<add|min|max>.<u16x2|s16x2>", "i=ii"),
    EXACT(EXTREMA ".relu.s16x2", "i=ii"),
    EXACT("mul.wide.<u16|s16>", "i=ww"),
    EXACT("mul.wide.<u32|s32>", "l=ii"),
    EXACT("<mad.lo|mad.hi|sad>.<u16|s16>", "w=www"),
    EXACT("<mad.lo|mad.hi|sad|mad24.lo|mad24.hi>.<u32|s32>", "i=iii"),
    EXACT("<mad.lo|mad.hi|sad>." I64, "l=lll"),
    EXACT("<mad|mad24>.hi.sat.s32", "i=iii"),
    EXACT("mad.wide.<u16|s16>", "i=wwi"),
    EXACT("mad.wide.<u32|s32>", "l=iil"),
    EXACT("<abs.s16|neg.s16|not.b16|cnot.b16>", "w=w"),
    EXACT("<abs.s32|neg.s32|not.b32|cnot.b32>", "i=i"),
    EXACT("<abs.s64|neg.s64|not.b64|cnot.b64|brev.b64>", "l=l"),
    EXACT("<dp4a|dp2a.lo|dp2a.hi>.<u32|s32>.<u32|s32>", "i=iii"),
    EXACT("<add|sub>.cc.u32 o0, i0, i1; <addc|subc>.cc.s32 o1, i1, i2; <addc|subc>.u32 o2, 0, 0;",
          "iii=iii"),
    EXACT("<add|sub>.cc.u64 o0, i0, i1; <addc|subc>.cc.s64 o1, i1, i2; addc.u32 o2, 0, 0;",
          "lli=lll"),
    EXACT("mad.<lo|hi>.cc.u32 o0, i0, i1, i2; madc.<lo|hi>.cc.<u32|s32> o1, i0, i2, i1; "
          "madc.hi.u32 o2, i0, i1, 0;",
          "iii=iii"),
    EXACT("mad.lo.cc.u64 o0, i0, i1, i2; madc.<lo|hi>.cc." I64
          " o1, i0, i2, i1; addc.u32 o2, 0, 0;",
          "lli=lll"),

    /* Bits */
    EXACT("<and|or|xor>.b16", "w=ww"),
    EXACT("<and|or|xor>.b32", "i=ii"),
    EXACT("<and|or|xor>.b64", "l=ll"),
    EXACT("<and|or|xor>.pred", "p=pp"),
    EXACT("<not|mov>.pred", "p=p"),
    EXACT("<shl.b16|shr.b16|shr.u16|shr.s16>", "w=wn"),
    EXACT("<shl.b32|shr.b32|shr.u32|shr.s32>", "i=in"),
    EXACT("<shl.b64|shr.b64|shr.u64|shr.s64>", "l=ln"),
    EXACT("shf.<l|r>.<wrap|clamp>.b32", "i=iin"),
    EXACT("<popc|clz|brev>.b32", "i=i"),
    EXACT("<popc|clz>.b64", "i=l"),
    EXACT("bfind<|.shiftamt>.<u32|s32>", "i=i"),
    EXACT("bfind<|.shiftamt>." I64, "i=l"),
    EXACT("bfe.<u32|s32>", "i=inn"),
    EXACT("bfi.b32", "i=iinn"),
    EXACT("and.b32 t, i1, 255; and.b32 u, i2, 255; bfe." I64 " o0, i0, t, u;", "l=lnn"),
    EXACT("and.b32 t, i2, 255; and.b32 u, i3, 255; bfi.b64 o0, i0, i1, t, u;", "l=llnn"),
    EXACT("bmsk.<wrap|clamp>.b32", "i=nn"),
    EXACT("szext.<wrap|clamp>.<u32|s32>", "i=in"),
    EXACT("sub.s32 t, i2, 16; fns.b32 o0, i0, i1, t;", "i=imm"),
    EXACT("prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16>", "i=iii"),
    EXACT("lop3.b32 o0, i0, i1, i2, <0|0x1e|0x80|0x96|0xca|0xe8|0xff>;", "i=iii"),
    EXACT("mov.b64 o0, {i0,i1}; mov.b64 {o1,o2,o3,_}, o0; mov.b32 o4, {o3,o1};", "lwwwi=ii"),

    /* Video */
    EXACT("<vadd|vsub|vabsdiff|vmin|vmax>.<u32.u32.u32|s32.s32.s32|u32.s32.u32>" SAT, "i=ii"),
    EXACT("<vabsdiff|vmin>.<u32.u32.u32|s32.s32.s32>.<add|min|max>", "i=iii"),
    EXACT("<vshl|vshr>.<u32.u32|s32.s32>.u32.<clamp|wrap>", "i=in"),
    EXACT("<vshl|vshr>.u32.u32.u32.clamp.add", "i=ini"),
    EXACT("<vadd|vsub|vavrg|vabsdiff|vmin|vmax><2|4>.<u32.u32.u32|s32.s32.s32><|.sat|.add>",
          "i=iii"),
    EXACT("vset<2|4>.<u32.u32|s32.s32>.<eq|lt|ge><|.add>", "i=iii"),

    EXACT("vset.<u32.u32|s32.u32>.<ne|gt|le>", "i=ii"),

    /* Comparison and selection */
    EXACT("setp.<" ORDERED ">.<u16|s16>", "p=ww"),
    EXACT("setp.<" ORDERED ">.<u32|s32>", "p=ii"),
    EXACT("setp.<" ORDERED ">." I64, "p=ll"),
    EXACT("setp.<lo|ls|hi|hs>.u32", "p=ii"),
    EXACT("setp.lt.<and|or|xor>.s32 o0|o1, i0, i1, <|!>i2;", "pp=iip"),
    EXACT("setp." UNORDERED FTZ ".f32", "p=ff"),
    EXACT("setp." UNORDERED ".f64", "pp=dd"),
    EXACT("setp." UNORDERED FTZ ".f16", "p=hh"),
    EXACT("setp." UNORDERED ".bf16", "p=gg"),
    EXACT("setp.<lt|geu>.f16x2", "pp=HH"),
    EXACT("setp.<lt|geu>.bf16x2", "pp=GG"),
    EXACT("set.<lt|neu>" FTZ ".<u32|s32|f32>.f32", "i=ff"),
    EXACT("set.le.<and|xor>.<u32|f32>.s64", "i=llp"),
    EXACT("set.<eq|gtu>.<f16|u16>.f16", "w=hh"),
    EXACT("set.<eq|gtu>.<f16x2|u32>.f16x2", "i=HH"),
    EXACT("set.<eq|gtu>.<bf16x2|u32>.bf16x2", "i=GG"),
    EXACT("set.lt.<f16|bf16>.f32", "w=ff"),
    EXACT("selp.b16", "w=wwp"),
    EXACT("selp.f32", "f=ffp"),
    EXACT("selp.b64", "l=llp"),
    EXACT("slct.b32.s32", "i=iii"),
    EXACT("slct" FTZ ".b64.f32", "l=llf"),
    EXACT("testp.<finite|infinite|number|notanumber|normal|subnormal>.f32", "p=f"),
    EXACT("testp.<finite|infinite|number|notanumber|normal|subnormal>.f64", "p=d"),

    /* f32 and f64 */
    EXACT("<add|sub|mul>" ROUND FTZ SAT ".f32", "f=ff"),
    EXACT("<add|sub|mul|copysign>.f32", "f=ff"),
    EXACT("fma" ROUND FTZ SAT ".f32", "f=fff"),
    EXACT("mad.rn.f32", "f=fff"),
    EXACT("div" ROUND FTZ ".f32", "f=ff"),
    EXACT("<rcp|sqrt>" ROUND FTZ ".f32", "f=f"),
    EXACT("<abs|neg>" FTZ ".f32", "f=f"),
    EXACT(EXTREMA FTZ "<|.NaN><|.xorsign.abs>.f32", "f=ff"),
    EXACT("<add|sub|mul|div>" ROUND ".f64", "d=dd"),
    EXACT("fma" ROUND ".f64", "d=ddd"),
    EXACT("<rcp|sqrt>" ROUND ".f64", "d=d"),
    EXACT("<abs|neg>.f64", "d=d"),
    EXACT("<min|max|copysign>.f64", "d=dd"),
    APPROXIMATE("<rcp|sqrt|rsqrt|sin|cos|lg2|ex2>.approx" FTZ ".f32", "f=f"),
    APPROXIMATE("tanh.approx.f32", "f=f"),
    APPROXIMATE("div.<approx|full>" FTZ ".f32", "f=ff"),
    APPROXIMATE("<rcp.approx.ftz|rsqrt.approx|rsqrt.approx.ftz>.f64", "d=d"),

    /* Results that are within a rounding of the least normal number. */
    EXACT("sub.u32 t, 0x3f800000, i0; shr.u32 u, i1, 1; add.u32 u, u, 0x800000; "
          "mul" ROUND FTZ ".f32 o0, t, u;",
          "f=mm"),
    EXACT("sub.u32 t, 0x3f800000, i0; add.u32 u, i1, 0x800000; fma" ROUND
          ".ftz.f32 o0, t, u, 0f80000000;",
          "f=mm"),
    EXACT("add.u32 t, 0x3f800000, i0; add.u32 u, i1, 0x800000; div" ROUND FTZ ".f32 o0, u, t;",
          "f=mm"),
    EXACT("add.u32 t, 0x7e7ffff0, i0; rcp" ROUND FTZ ".f32 o0, t;", "f=m"),
    EXACT("mad.wide.s32 q, i0, -0x4000000, 0x3810000000000000; cvt" ROUND FTZ ".f32.f64 o0, q;",
          "f=m"),
    EXACT(".reg .b16 a, b; sub.u32 t, 0x3c00, i0; add.u32 u, i1, 0x400; cvt.u16.u32 a, t; "
          "cvt.u16.u32 b, u; mul" FTZ ".f16 o0, a, b;",
          "h=mm"),

    /* f16 and bf16 */
    EXACT("<add|sub|mul>" FTZ SAT ".f16", "h=hh"),
    EXACT("<add|sub|mul><|.ftz.sat>.f16x2", "H=HH"),
    EXACT("fma.rn" FTZ "<|.sat|.relu>.f16", "h=hhh"),
    EXACT("fma.rn<|.ftz.relu>.f16x2", "H=HHH"),
    EXACT("<abs|neg>" FTZ ".f16", "h=h"),
    EXACT("<abs|neg>.f16x2", "H=H"),
    EXACT(EXTREMA FTZ "<|.NaN><|.xorsign.abs>.f16", "h=hh"),
    EXACT(EXTREMA "<|.NaN>.f16x2", "H=HH"),
    EXACT("<add|sub|mul|min|max|min.NaN|max.xorsign.abs>.bf16", "g=gg"),
    EXACT("<add|sub|mul|min|max.NaN>.bf16x2", "G=GG"),
    EXACT("fma.rn<|.relu>.bf16", "g=ggg"),
    EXACT("fma.rn<|.relu>.bf16x2", "G=GGG"),
    EXACT("<abs|neg>.bf16", "g=g"),
    EXACT("<abs|neg>.bf16x2", "G=G"),
    APPROXIMATE("<ex2|tanh>.approx.f16x2", "H=H"),
    APPROXIMATE("<ex2.approx.ftz|tanh.approx>.bf16", "g=g"),

    /* Conversions */
    EXACT("cvt." I32 "." I32, "i=i"),
    EXACT("cvt." I64 "." I32, "l=i"),
    EXACT("cvt" SAT "." I32 "." I64, "i=l"),
    EXACT("cvt.sat.<u8|s8|u16|s16>.<u32|s32>", "i=i"),
    EXACT("cvt.sat.<u32.s32|s32.u32|u8.s8|s8.u16|u32.s16>", "i=i"),
    EXACT("cvt.sat.<u64.s64|s64.u64>", "l=l"),
    EXACT("cvt.<s16.s8|u16.u8|u16.s8>", "w=w"),
    EXACT("cvt.<s32.s16|s64.s32|u32.u8>", "l=l"),
    EXACT("cvt.pack.sat.<u16|s16>.s32", "i=ii"),
    EXACT("cvt.pack.sat.<u8|s8|u4|s4|u2|s2>.s32.b32", "i=iii"),
    EXACT("cvt" ROUND ".f32.<s8|u16|u32|s32>", "f=i"),
    EXACT("cvt" ROUND ".f32." I64, "f=l"),
    EXACT("cvt.rn.sat.f32.s32", "f=i"),
    EXACT("cvt.rn.f64.<s16|u32|s32>", "d=i"),
    EXACT("cvt" ROUND ".f64." I64, "d=l"),
    EXACT("cvt" ROUND ".<f16|bf16>.<u32|s32>", "w=i"),
    EXACT("cvt" ROUND ".<f16|bf16>.s64", "w=l"),
    EXACT("cvt" WHOLE FTZ ".<u32|s32>.f32", "i=f"),
    EXACT("cvt.<rni|rzi>.<u8|s8|u16|s16>.f32", "i=f"),
    EXACT("cvt" WHOLE "." I64 ".f32", "l=f"),
    EXACT("cvt" WHOLE ".<u32|s32>.f64", "i=d"),
    EXACT("cvt.rzi.<u8|s8|u16|s16>.f64", "i=d"),
    EXACT("cvt" WHOLE "." I64 ".f64", "l=d"),
    EXACT("cvt.<rni|rzi|rmi>.<s8|u16|s16|u32|s32>.f16", "i=h"),
    EXACT("cvt.<rni|rpi>.<u16|s16>.bf16", "w=g"),
    EXACT("cvt.<rni|rpi>.<u32|s32>.bf16", "i=g"),
    EXACT("cvt.rzi." I64 ".f16", "l=h"),
    EXACT("cvt.rzi." I64 ".bf16", "l=g"),
    EXACT("cvt<|.rni|.rzi|.rmi|.rpi>" FTZ SAT ".f32.f32", "f=f"),
    EXACT("cvt<|.rni|.rzi|.rmi|.rpi>" SAT ".f64.f64", "d=d"),
    EXACT("cvt" WHOLE ".f16.f16", "h=h"),
    EXACT("cvt" WHOLE ".bf16.bf16", "g=g"),
    EXACT("cvt" FTZ SAT ".f64.f32", "d=f"),
    EXACT("cvt" ROUND FTZ SAT ".f32.f64", "f=d"),
    EXACT("cvt" FTZ SAT ".f32.f16", "f=h"),
    EXACT("cvt" FTZ ".f32.bf16", "f=g"),
    EXACT("cvt.f64.f16", "d=h"),
    EXACT("cvt.f64.bf16", "d=g"),
    EXACT("cvt" ROUND "<|.ftz|.sat>.f16.f32", "h=f"),
    EXACT("cvt" ROUND FTZ ".bf16.f32", "g=f"),
    EXACT("cvt" ROUND ".<f16|bf16>.f64", "w=d"),
    EXACT("cvt.rn.bf16.f16", "g=h"),
    EXACT("cvt.rn.f16.bf16", "h=g"),
    EXACT("cvt.<rn|rz><.relu|.satfinite>.<f16|bf16>.f32", "w=f"),
    EXACT("cvt.<rn|rz><|.relu|.satfinite>.<f16x2|bf16x2>.f32", "i=ff"),
    EXACT("cvt.<rna|rna.satfinite|rn|rz|rn.relu>.tf32.f32", "f=f"),
    EXACT("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32", "w=ff"),
    EXACT("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f16x2", "w=H"),
    EXACT("cvt.rn<|.relu>.f16x2.<e4m3x2|e5m2x2>", "H=w"),

    /* Warps and barriers */
    EXACT("shfl.sync.<up|down|bfly|idx>.b32 o0|o1, i0, i1, i2, -1;", "ip=ini"),
    EXACT("shfl.sync.<up|down|bfly|idx>.b32 o0|o1, i0, <1|5|16>, <0|31|0x181f|0x1800>, -1;",
          "ip=i"),
    EXACT("setp.lt.u32 p, i0, 31; vote.sync.<all|any|uni>.pred o0, <|!>p, -1;", "p=m"),
    EXACT("vote.sync.ballot.b32 o0, <|!>i0, -1;", "i=p"),
    EXACT("and.b32 t, lane, 24; shl.b32 t, 255, t; vote.sync.ballot.b32 o0, i0, t; "
          "vote.sync.all.pred o1, i0, t;",
          "ip=p"),
    EXACT("vote.sync.ballot.b32 t, i1, -1; mov.b32 o0, 0; @i1 redux.sync.add.s32 o0, i0, t;",
          "i=ip"),
    EXACT("match.any.sync.b32 o0, i0, -1;", "i=m"),
    EXACT("match.any.sync.b64 o0, i0, -1;", "i=l"),
    EXACT("match.all.sync.b32 o0|o1, i1, -1;", "ip=ii"),
    EXACT("redux.sync.<add|min|max>.<u32|s32> o0, i0, -1;", "i=i"),
    EXACT("redux.sync.<and|or|xor>.b32 o0, i0, -1;", "i=i"),
    EXACT("elect.sync o0|o1, -1;", "ip=i"),
    EXACT("mov.u32 o0, %<laneid|lanemask_eq|lanemask_le|lanemask_lt|lanemask_ge|lanemask_gt|ntid.x|"
          "nctaid.x|nctaid.z|nwarpid|cluster_nctarank|clusterid.x|nclusterid.x|dynamic_smem_size>;",
          "i=i"),
    EXACT("<bar|barrier>.red.popc.u32 o0, 0, <|!>i0;", "i=p"),
    EXACT("setp.lt.u32 p, i0, 31; bar.red.<and|or>.pred o0, 1, 64, <|!>p;", "p=m"),

    /* Memory */
    EXACT("st.global.b64 [gp], i0; ld.global.<u8|s8|b8|u16|s16|u32|s32> o0, [gp+4];", "l=l"),
    EXACT("st.shared.b32 [sp], i0; st.shared.<u8|s16> [sp+2], i1; ld.shared.v2.<s8|u16> {o0,o1}, "
          "[sp];",
          "ii=ii"),
    EXACT("st.local.v2.b64 [stack], {i0,i1}; and.b32 t, i2, 12; cvt.u64.u32 q, t; "
          "cvta.local.u64 r, stack; add.u64 r, r, q; ld.s16 o0, [r+2]; "
          "isspacep.<local|global|shared> o1, r;",
          "wp=llm"),
    ATOMICS(
        "32",
        "<add.u32|min.u32|min.s32|max.u32|max.s32|inc.u32|dec.u32|and.b32|or.b32|xor.b32|exch.b32>",
        "i1", "ii=ii"),
    ATOMICS("64", "<add.u64|min.u64|min.s64|max.u64|max.s64|and.b64|or.b64|xor.b64|exch.b64>", "i1",
            "ll=ll"),
    ATOMICS("16", "cas.b16", "i1, i2", "ww=www"),
    ATOMICS("32", "cas.b32", "i1, i2", "ii=iii"),
    ATOMICS("64", "cas.b64", "i1, i2", "ll=lll"),
    ATOMICS("32", "add.f32", "i1", "ff=ff"),
    ATOMICS("64", "add.f64", "i1", "dd=dd"),
    ATOMICS("16", "add.noftz.f16", "i1", "hh=hh"),
    ATOMICS("32", "add.noftz.f16x2", "i1", "HH=HH"),
    ATOMICS("16", "add.noftz.bf16", "i1", "gg=gg"),
    ATOMICS("32", "add.noftz.bf16x2", "i1", "GG=GG"),
    EXACT("st.global.b32 [gp], i0; red.global.add.f32 [gp], i1; ld.volatile.global.b32 o0, [gp];",
          "f=ff"),
    EXACT("st.global.v2.b32 [gp], {i0,i1}; atom.global.add.v2.f32 {o0,o1}, [gp], {i1,i2}; "
          "ld.volatile.global.v2.b32 {o2,o3}, [gp];",
          "ffff=fff"),
    EXACT("st.shared.b32 [sp], 0; bar.warp.sync -1; red.shared.<add.u32|max.s32|xor.b32> [wp], i0; "
          "bar.warp.sync -1; ld.shared.b32 o0, [wp];",
          "i=i"),
    EXACT("st.global.v4.b32 [gp], {i0,i1,i2,i3}; membar.gl; "
          "cp.async.<ca|cg>.shared.global [sp], [gp], 16<|, 0|, 8|, i4>; cp.async.commit_group; "
          "cp.async.wait_group 0; ld.shared.v4.b32 {o0,o1,o2,o3}, [sp];",
          "iiii=iiiip"),
    EXACT("mbarrier.init.shared.b64 [sp], 3; mbarrier.arrive.shared.b64 q, [sp]; "
          "mbarrier.test_wait.shared.b64 o0, [sp], q; @i0 mbarrier.<arrive|arrive_drop>.shared.b64 "
          "_, [sp], 2; "
          "mbarrier.test_wait.shared.b64 o1, [sp], q; mbarrier.test_wait.parity.shared.b64 o2, "
          "[sp], 1;",
          "ppp=p"),
    EXACT("add.u32 t, i0, 2; mbarrier.init.shared.b64 [sp], t; "
          "mbarrier.arrive.noComplete.shared.b64 q, [sp], 1; mbarrier.pending_count.b64 o0, q;",
          "i=m"),

    /* Matrices */
    EXACT(SHARE "ldmatrix.sync.aligned.m8n8.x1<|.trans>.shared.b16 {o0}, [sp];", "i=iiii"),
    EXACT(SHARE "ldmatrix.sync.aligned.m8n8.x2<|.trans>.shared.b16" D2 "[sp];", "ii=iiii"),
    EXACT(SHARE "mad.lo.u32 t, i4, 16, wp; ldmatrix.sync.aligned.m8n8.x4<|.trans>.shared.b16" D4
                "[t];",
          "iiii=iiiim"),
    EXACT(
        "stmatrix.sync.aligned.m8n8.x4<|.trans>.shared.b16 [sp], {i0,i1,i2,i3}; bar.warp.sync -1; "
        "ld.shared.v4.b32" D4 "[sp];",
        "iiii=iiii"),
    EXACT("movmatrix.sync.aligned.m8n8.trans.b16", "i=i"),
    EXACT(MMA "m16n8k8.row.col.f32.f16.f16.f32" D4 A2_B1_C4, "ffff=xxxzzzz"),
    EXACT(MMA "m16n8k8.row.col.f16.f16.f16.f16" D2 A2_B1_C2, "HH=xxxxx"),
    EXACT(MMA "m16n8k16.row.col.f32.f16.f16.f32" D4 A4_B2_C4, "ffff=xxxxxxzzzz"),
    EXACT(MMA "m16n8k16.row.col.f16.f16.f16.f16" D2 A4_B2_C2, "HH=xxxxxxxx"),
    EXACT(MMA "m16n8k8.row.col.f32.bf16.bf16.f32" D4 A2_B1_C4, "ffff=yyyzzzz"),
    EXACT(MMA "m16n8k16.row.col.f32.bf16.bf16.f32" D4 A4_B2_C4, "ffff=yyyyyyzzzz"),
    EXACT(MMA "m16n8k4.row.col.f32.tf32.tf32.f32" D4 A2_B1_C4, "ffff=zzzzzzz"),
    EXACT(MMA "m16n8k8.row.col.f32.tf32.tf32.f32" D4 A4_B2_C4, "ffff=zzzzzzzzzz"),
    EXACT(MMA "m8n8k4.row.col.f64.f64.f64.f64" D2 A1_B1_C2, "dd=ZZZZ"),
    EXACT(MMA "m16n8k4.row.col.f64.f64.f64.f64" D4 A2_B1_C4, "dddd=ZZZZZZZ"),
    EXACT(MMA "m16n8k8.row.col.f64.f64.f64.f64" D4 A4_B2_C4, "dddd=ZZZZZZZZZZ"),
    EXACT(MMA "m8n8k16.row.col<|.satfinite>.s32.<s8|u8>.<s8|u8>.s32" D2 A1_B1_C2, "ii=iiii"),
    EXACT(MMA "m16n8k16.row.col.s32.<s8.s8|u8.s8>.s32" D4 A2_B1_C4, "iiii=iiiiiii"),
    EXACT(MMA "m16n8k32.row.col<|.satfinite>.s32.<s8.s8|u8.u8>.s32" D4 A4_B2_C4, "iiii=iiiiiiiiii"),
    EXACT(MMA "m8n8k32.row.col.s32.<s4.s4|u4.s4>.s32" D2 A1_B1_C2, "ii=iiii"),
    EXACT(MMA "m16n8k64.row.col.s32.<s4.u4|u4.u4>.s32" D4 A4_B2_C4, "iiii=iiiiiiiiii"),
    EXACT(MMA "m8n8k128.row.col.s32.b1.b1.s32.<and|xor>.popc" D2 A1_B1_C2, "ii=iiii"),
    EXACT(MMA "m16n8k256.row.col.s32.b1.b1.s32.and.popc" D4 A4_B2_C4, "iiii=iiiiiiiiii"),
    EXACT(MMA "m16n8k16.row.col.f32.f16.f16.f32" D4 A4_B2_C4 " // rounding", "ffff=XXXXXXFFFF"),
    EXACT(MMA "m16n8k16.row.col.f16.f16.f16.f16" D2 A4_B2_C2 " // rounding", "HH=XXXXXXXX"),
    EXACT(MMA "m16n8k16.row.col.f32.bf16.bf16.f32" D4 A4_B2_C4 " // rounding", "ffff=YYYYYYFFFF"),
    EXACT(MMA "m16n8k8.row.col.f32.tf32.tf32.f32" D4 A4_B2_C4 " // rounding", "ffff=FFFFFFFFFF"),
    EXACT(MMA "m16n8k8.row.col.f32.f16.f16.f32" D4 A2_B1_C4 " // corners", "ffff=HHHffff"),
    EXACT(MMA "m16n8k8.row.col.f16.f16.f16.f16" D2 A2_B1_C2 " // corners", "HH=HHHHH"),
    EXACT(MMA "m16n8k8.row.col.f32.bf16.bf16.f32" D4 A2_B1_C4 " // corners", "ffff=GGGffff"),
    EXACT(MMA "m16n8k4.row.col.f32.tf32.tf32.f32" D4 A2_B1_C4 " // corners", "ffff=fffffff"),
    EXACT(MMA "m8n8k4.row.col.f64.f64.f64.f64" D2 A1_B1_C2 " // corners", "dd=dddd"),
    APPROXIMATE(MMA "m16n8k32.row.col.f32.<e4m3.e4m3|e5m2.e4m3>.f32" D4 A4_B2_C4,
                "ffff=XXXXXXFFFF"),

    EXACT(MMA "m16n8k16.row.col.f64.f64.f64.f64" D4 I8 ", {i8,i9,i10,i11}, {i12,i13,i14,i15};",
          "dddd=dddddddddddddddd"),
    EXACT(MMA "m16n8k32.row.col.s32.s4.s4.s32" D4 A2_B1_C4, "iiii=iiiiiii"),
    EXACT(MMA "m16n8k128.row.col.s32.b1.b1.s32.and.popc" D4 A2_B1_C4, "iiii=iiiiiii"),

    /* PTX leaves the layout of wmma's fragments open; these pin it to the card's. */
    EXACT(MATRIX "wmma.load.<a|b>.sync.aligned.<row|col>." SHAPES ".shared.f16" D8 "[wp];",
          "iiiiiiii=iiiiiiii"),
    EXACT(MATRIX "wmma.load.c.sync.aligned.<row|col>." SHAPES ".shared.f32" D8 "[wp];",
          "iiiiiiii=iiiiiiii"),
    EXACT(MATRIX "wmma.load.c.sync.aligned.row." SHAPES ".shared.f16" D4 "[wp];", "iiii=iiiiiiii"),
    EXACT(MATRIX "wmma.load.<a|b>.sync.aligned.<row|col>.m16n16k16.shared.bf16" D4 "[wp], 24;",
          "iiii=iiiiiiii"),
    EXACT(MATRIX "wmma.load.<a|b>.sync.aligned.<row|col>.m16n16k8.shared.tf32" D4 "[wp];",
          "iiii=iiiiiiii"),
    EXACT(MATRIX "wmma.load.<a|b>.sync.aligned.<row|col>.m16n16k16.shared.s8" D2 "[wp];",
          "ii=iiiiiiii"),
    EXACT(MATRIX "wmma.load.<a|b>.sync.aligned.<row|col>.m8n8k4.shared.f64 {o0}, [wp];",
          "l=iiiiiiii"),
    EXACT("wmma.store.d.sync.aligned.<row|col>." SHAPES ".shared.f32 [wp], " I8 ";" READ_MATRIX,
          "iiiiiiii=iiiiiiii"),
    EXACT(WMMA("m16n16k16", "row", "col", "f16", A8, B8, "f32.f32" D8, C8),
          "ffffffff=xxxxxxxxzzzzzzzz"),
    EXACT(WMMA("m16n16k16", "col", "row", "f16", A8, B8, "f16.f16" D4, "{i0,i1,i2,i3}"),
          "HHHH=xxxxxxxx"),
    EXACT(WMMA("m32n8k16", "row", "row", "f16", A8, B8, "f32.f32" D8, C8),
          "ffffffff=xxxxxxxxzzzzzzzz"),
    EXACT(WMMA("m8n32k16", "col", "col", "f16", A8, B8, "f32.f32" D8, C8),
          "ffffffff=xxxxxxxxzzzzzzzz"),
    EXACT(WMMA("m16n16k16", "row", "col", "bf16", "{a0,a1,a2,a3}", "{b0,b1,b2,b3}",
               "f32.bf16.bf16.f32" D8, C8),
          "ffffffff=yyyyyyyyzzzzzzzz"),
    EXACT(WMMA("m16n16k8", "row", "row", "tf32", "{a0,a1,a2,a3}", "{b0,b1,b2,b3}",
               "f32.tf32.tf32.f32" D8, C8),
          "ffffffff=zzzzzzzzzzzzzzzz"),
    EXACT(WMMA("m16n16k16", "row", "col", "s8", "{a0,a1}", "{b0,b1}", "s32.s8.s8.s32" D8, C8),
          "iiiiiiii=iiiiiiiiiiiiiiii"),
    EXACT(WMMA("m8n32k16", "row", "col", "bf16", "{a0,a1}", B8, "f32.bf16.bf16.f32" D8, C8),
          "ffffffff=yyyyyyyyzzzzzzzz"),
    EXACT(WMMA("m32n8k16", "col", "row", "u8", "{a0,a1,a2,a3}", "{b0}", "s32.u8.u8.s32" D8, C8),
          "iiiiiiii=iiiiiiiiiiiiiiii"),
    EXACT(WMMA("m8n32k16", "row", "row", "s8", "{a0}", "{b0,b1,b2,b3}", "s32.s8.s8.s32" D8, C8),
          "iiiiiiii=iiiiiiiiiiiiiiii"),
    EXACT(WMMA("m16n16k16", "col", "col", "f16", A8, B8, "f32.f32" D8, C8),
          "ffffffff=XXXXXXXXFFFFFFFF"),
    EXACT(WMMA("m16n16k8", "col", "col", "tf32", "{a0,a1,a2,a3}", "{b0,b1,b2,b3}",
               "f32.tf32.tf32.f32" D8, C8),
          "ffffffff=FFFFFFFFFFFFFFFF"),
};

const size_t family_count = COUNT_OF(families);
