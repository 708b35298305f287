cushion_cuda_program(campaign_victim SOURCES victim.cu)

foreach(name outcomes conduct)
    cushion_test(campaign_${name} SOURCES ${name}.c DEPENDS cushion cushion-preload vgpu campaign_victim)
endforeach()
cushion_test(campaign_parts SOURCES parts.c LIBRARIES campaign)
