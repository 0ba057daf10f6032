//go:build !purego

#include "textflag.h"

#define SPREAD(bytes, reg) \
	MOVL   $bytes, AX; \
	MOVD   AX, reg;    \
	PSHUFD $0, reg, reg

// MARK writes the stops of 16 bytes. With bit 1 flipped, a quote and the controls are the bytes up to 0x20.
#define MARK(from, to) \
	MOVOU    from, X0; \
	POR      X0, X7;   \
	MOVO     X0, X1;   \
	PCMPEQB  X4, X1;   \
	PXOR     X5, X0;   \
	PMAXUB   X6, X0;   \
	PCMPEQB  X6, X0;   \
	POR      X1, X0;   \
	PMOVMSKB X0, AX;   \
	MOVW     AX, to

// func markStops(stops, b []byte) (wide bool)
TEXT ·markStops(SB), NOSPLIT, $0-49
	MOVQ stops_base+0(FP), DI
	MOVQ b_base+24(FP), SI
	MOVQ b_len+32(FP), CX
	SPREAD(0x5C5C5C5C, X4)
	SPREAD(0x02020202, X5)
	SPREAD(0x20202020, X6)
	PXOR X7, X7
	SHRQ $5, CX
	JZ   done

block:
	MARK(0(SI), 0(DI))
	MARK(16(SI), 2(DI))
	ADDQ $32, SI
	ADDQ $4, DI
	DECQ CX
	JNZ  block

done:
	PMOVMSKB X7, AX
	TESTL    AX, AX
	SETNE    wide+48(FP)
	RET
