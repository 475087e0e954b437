"""English and Korean headings and values in call reports, compared ignoring case and spacing."""

COMMON_HEADINGS = {
    "start": "calldate start StartDateTime StartedAt CallStart DateTime Timestamp "
    "통화일시 통화시작일시 시작일시 발신일시 일시",
    "date": "Date StartDate Day 통화일 통화일자 통화날짜 일자 날짜",
    "time": "StartTime CallStartTime Time CallTime "
    "통화시작시각 통화시작시간 시작시각 시작시간 통화시각 시각 시간",
    "answer": "answer AnswerTime AnsweredAt ConnectTime 응답일시 응답시각 연결시각",
    "end": "end EndTime EndedAt CallEnd 종료일시 통화종료일시 종료시각 통화종료시각 종료시간",
    "duration": "Duration DurationSeconds DurationSec Durations CallDuration TotalDuration Length "
    "Seconds 전체시간 총시간",
    "billed_seconds": "billsec BilledSeconds BillableSeconds BillingDuration TalkTime TalkSeconds "
    "TalkDuration Talking 통화시간 통화시간초 통화길이 이용시간 사용시간",
    "disposition": "Disposition Status CallStatus Result CallResult Outcome "
    "통화결과 결과 통화상태 상태 응답여부",
    "direction": "Direction CallDirection CallType 수발신 수발신구분 발착신 통화구분 통화유형 구분",
    "caller": "src Caller CallerNumber CallingNumber CallingParty From FromNumber CallFrom Source "
    "CallerID ANI 발신번호 발신자번호 발신전화번호 발신자 발신",
    "caller_name": "CallerName FromName 발신자명 발신자이름",
    "dialled": "dst Callee CalleeNumber Called CalledNumber CalledParty To ToNumber CallTo "
    "Destination Dialled Dialed DialledNumber DialedNumber DNIS "
    "착신번호 수신번호 수신자번호 착신전화번호 수신자 착신 수신",
    "answered_by": "AnsweredBy 응답자 응답내선",
    "inside_number": "Extension Ext 내선번호 내선 전화번호",
    "outside_number": "ExternalNumber CustomerNumber PhoneNumber "
    "고객전화번호 고객번호 상대번호 상대방번호",
    "uniqueid": "uniqueid uuid LegID",
    "call_key": "linkedid CallID SessionID 통화ID 콜ID",
    "account": "AccountCode",
    "recording": "Recording RecordingFile 녹취파일 녹취파일명 녹음파일",
}

DISPOSITION_SYNONYMS = {
    "answered": "answered answer completed connected success 응답 통화 통화성공 통화완료 연결 성공 "
    "완료 정상",
    "no_answer": "NoAnswer NotAnswered unanswered missed abandoned cancel cancelled canceled "
    "부재 부재중 무응답 미응답 응답없음 포기 취소",
    "busy": "busy 통화중",
    "failed": "failed congestion rejected unknown 실패 통화실패 거절",
    "voicemail": "voicemail 음성사서함",
}

DIRECTION_SYNONYMS = {
    "inbound": "inbound incoming in 수신 착신 인바운드",
    "outbound": "outbound outgoing out 발신 아웃바운드",
    "internal": "internal local 내선 내부 내선통화",
}

TOTALS_ROW_PATTERN = (
    r"(?i)^\W*((grand |sub ?)?totals?\b|sum\b|합\s*계|총\s*계|소\s*계|총\s*(합|건|\d))"
)
